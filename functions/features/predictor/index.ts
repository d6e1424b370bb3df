// How a model is shown a project, for the agent step and for eval. The predictor itself begins in main.ts.

export { briefing } from "./propose/briefing.ts";
export { promptOf, situation } from "./propose/prompt.ts";
export { onlyFoundPages, projectTools, type Research } from "./propose/tools.ts";
export { internalSources, type SourceNeeds, withSources } from "./sources.ts";
