import { awsListeners } from "../host/aws/listeners.ts";
import { awsRuntime } from "../host/aws/runtime.ts";
import { fetchExecutionInput } from "../host/aws/step-functions.ts";
import { createEngine } from "../host/ports.ts";
import { finishHandler } from "./finish.ts";

const runtime = awsRuntime();
const engine = createEngine({ ...runtime.clients, listeners: awsListeners(runtime) });

export const handler = finishHandler(runtime, engine, fetchExecutionInput);
