export { type Scorecard, scoreHistory } from "./scorecard.ts";
export { type Estimate, share, type Truth } from "./statistics.ts";
