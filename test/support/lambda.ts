import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { recordLoads } from "./lazy-loads.ts";
import { serve } from "./server.ts";
import type { FunctionSettings } from "./synth.ts";

// What Lambda's Node runtime does for each invocation.
const RUNTIME = `
import { pathToFileURL } from "node:url";
const [file, name] = process.env._HANDLER.split(".");
process.on("disconnect", () => process.exit(0)).on("message", async (message) => {
  if (message === "stop") process.exit(0);
  const { event, context, deadline, warm } = message;
  let reply;
  try {
    const code = await import(pathToFileURL(file + ".mjs"));
    reply = { payload: (await code[name](event, { ...context, getRemainingTimeInMillis: () => deadline - Date.now() })) ?? null };
  } catch (error) {
    reply = { failed: true, payload: { errorType: error.name, errorMessage: error.message, trace: error.stack?.split("\\n") } };
  }
  process.send(reply, () => warm || process.exit(0));
});
`;

interface LambdaReply {
  failed?: boolean;
  payload: unknown;
}

export interface LambdaInvocation extends LambdaReply {
  name: string;
  /** All that it printed. */
  output: string;
}

function startInstance(settings: FunctionSettings) {
  const scratch = mkdtempSync(join(tmpdir(), "goblin-lambda-"));
  const child = spawn(
    process.env.GOBLIN_TEST_LAMBDA_NODE ?? process.execPath,
    [recordLoads("aws"), "--input-type=module", "-e", RUNTIME],
    {
      cwd: settings.folder,
      env: {
        ...settings.environment,
        LAMBDA_TASK_ROOT: settings.folder,
        _HANDLER: settings.handler,
        TMPDIR: scratch,
        HOME: scratch,
      },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    },
  );
  const closed = once(child, "close").then(() => rmSync(scratch, { recursive: true, force: true }));
  const instance = { settings, child, closed, busy: false, output: "" };
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk) => (instance.output += chunk));
  return instance;
}

/**
 * Lambda's Invoke API over real bundles. Each invocation is a process of its own, with only the function's
 * environment and an empty /tmp. With `warm`, a process that is idle serves its function again, as on Lambda.
 * GOBLIN_TEST_LAMBDA_NODE names another Node to run them with.
 */
export async function startLambda({ warm = false } = {}) {
  const functions = new Map<string, FunctionSettings>();
  const instances = new Set<ReturnType<typeof startInstance>>();
  const invocations: LambdaInvocation[] = [];

  async function invoke(name: string, event: unknown): Promise<LambdaInvocation> {
    const settings = functions.get(name);
    if (!settings) throw new Error(`No function is called ${name}.`);
    const instance = [...instances].find((each) => !each.busy && each.settings === settings) ?? startInstance(settings);
    const { child } = Object.assign(instance, { busy: true, output: "" });
    const closed = instance.closed.then(() => instances.delete(instance));
    instances.add(instance);
    const timeout = settings.timeoutSeconds * 1000;
    const context = {
      functionName: name,
      memoryLimitInMB: String(settings.memoryMb),
      awsRequestId: crypto.randomUUID(),
    };
    // One that was killed as it started takes no message, and is seen to close.
    child.send({ event, context, deadline: Date.now() + timeout, warm }, () => {});

    const died = (errorType: string, errorMessage: string) => ({ failed: true, payload: { errorType, errorMessage } });
    let reply: LambdaReply = died("Runtime.ExitError", "Runtime exited with error: signal: killed");
    const timer = setTimeout(() => {
      reply = died("Sandbox.Timedout", `Task timed out after ${settings.timeoutSeconds}.00 seconds`);
      child.kill("SIGKILL");
    }, timeout);
    const replied = once(child, "message").then(([message]) => (reply = message));
    await (warm ? Promise.race([replied, closed]) : closed);

    clearTimeout(timer);
    instance.busy = false;
    const invocation = { name, output: instance.output, ...reply };
    invocations.push(invocation);
    return invocation;
  }

  const server = await serve(async (request, response) => {
    const name = decodeURIComponent(request.url ?? "").match(/([\w-]+)\/invocations/)?.[1] ?? "";
    if (!functions.has(name)) {
      response.writeHead(404, { "X-Amzn-ErrorType": "ResourceNotFoundException" });
      return response.end(JSON.stringify({ Message: `Function not found: ${name}` }));
    }
    const { failed, payload } = await invoke(name, await json(request));
    response.writeHead(200, failed ? { "X-Amz-Function-Error": "Unhandled" } : {}).end(JSON.stringify(payload));
  });

  /** kill -9 for every function's process. */
  const kill = () => Promise.all([...instances].map(({ child, closed }) => child.kill("SIGKILL") && closed));
  return {
    port: server.port,
    /** Those that have ended, in that order. */
    invocations,
    define: (settings: FunctionSettings) => void functions.set(settings.name, settings),
    invoke,
    kill,
    async stop() {
      // An idle one is let go, so that it can note what it loaded.
      const idle = [...instances].filter(({ busy, child }) => !busy && child.connected);
      await Promise.all(idle.map(({ child, closed }) => child.send("stop", () => {}) && closed));
      await kill();
      await server.stop();
    },
  };
}
