import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import { expect, it } from "vitest";
import { envelopeSchema } from "../../functions/features/forecast/envelope.ts";
import { startGoblin } from "../support/command.ts";
import { PACKAGE, ROOT } from "../support/installed.ts";
import { hang, json, text, toolCall } from "../support/messages.ts";
import { ANSWER, QUESTION, useServices } from "./harness.ts";

const { messages, env } = await useServices();
const cwd = PACKAGE;
const page = readFileSync(`${ROOT}docs/forecasting.md`, "utf8");

function node(args: string[]) {
  const child = spawn(process.execPath, args, { cwd, env });
  const ended = Promise.all([once(child, "exit"), readAll(child.stdout), readAll(child.stderr)]);
  return { child, ended: ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
}

it("Ctrl-C prints the envelope so far, as aborted", async () => {
  const { child, ended } = startGoblin(["predict", "-m", "sonnet", "-q", QUESTION], { cwd, env });
  messages.play(({ turn }) => {
    if (turn === 0) return toolCall("prediction_markets", { query: "March rate" });
    child.kill("SIGINT");
    return hang();
  });
  const { code, stdout, stderr } = await ended;
  expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
  const envelope = envelopeSchema.parse(JSON.parse(stdout));
  expect(envelope).toMatchObject({ turnReason: "aborted", finalText: "", trace: [{ tool: "PredictionMarket" }] });
});

it("the documented command prints one line with the documented fields", async () => {
  const [, flags] = /```sh\ngoblin (predict .*)\n/.exec(page);
  messages.play([json(ANSWER)]);
  const args = flags.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ""));
  const { code, stdout } = await startGoblin(args, { cwd, env }).ended;
  expect([code, stdout.split("\n").length]).toEqual([0, 2]);
  for (const field of Object.keys(JSON.parse(stdout))) expect(page).toContain(`| \`${field}\` |`);
});

it("the council in the docs averages the models that answer", async () => {
  const votes = {
    "claude-sonnet-5-6": json({ ...ANSWER, confidence: 0.8 }),
    "claude-opus-5-6": json({ ...ANSWER, pick: "No", confidence: 0.6 }),
  };
  messages.play(({ body }) => votes[body.model] ?? text(""));
  const { code, stdout, stderr } = await node(["docs/examples/council.mjs", QUESTION, "sonnet", "opus", "haiku"]).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toContain("Consensus of 2: Yes 60%");
  expect(page).toContain(`\`\`\`text\n${stdout}\`\`\``);
});
