import { awsRuntime, readPacked } from "../host/aws/runtime.ts";
import { STARTS_FILE, startsSchema } from "../host/aws/settings.ts";
import { upkeepHandler } from "./upkeep.ts";

const runtime = awsRuntime();

export const handler = upkeepHandler(runtime, readPacked(runtime.settings, STARTS_FILE, startsSchema));
