export { addReplayCommand } from "./replay.ts";
