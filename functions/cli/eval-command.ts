export { addEvalCommand } from "./eval.ts";
