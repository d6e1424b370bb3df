export { jsonLine, traceName } from "./envelope.ts";
export { type QuestionState, readQuestions, type StandingQuestion, stateOf } from "./questions.ts";
export { askMarkets, type Resolved, type Resolver, resolveForecasts } from "./resolve.ts";
export { pickKey, questionSchema } from "./settings.ts";
