import { awsRuntime } from "../host/aws/runtime.ts";
import { createEngine } from "../host/ports.ts";
import { stepHandler } from "./step.ts";

const runtime = awsRuntime();

export const handler = stepHandler(runtime, createEngine(runtime.clients));
