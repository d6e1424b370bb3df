export { addReportCommand } from "./report.ts";
export { addResolveCommand } from "./resolve.ts";
export { addScoreCommand } from "./score.ts";
