import { readFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { describeRun } from "../../functions/cli/run-view.ts";
import { screenOf } from "../../functions/cli/screen.ts";
import { runResultSchema } from "../../functions/index.ts";
import { ROOT } from "../support/command.ts";

test("a sensitive finding is shown on a terminal, and never in a job's log", () => {
  const record = JSON.parse(readFileSync(`${ROOT}test/fixtures/state-v1/shop/runs/shop-action-2.json`, "utf8"));
  const secret = { sensitive: true, title: "Backdoor", type: "prediction", number: 1, url: "https://forge.invalid/1" };
  const finding = { probability: 0.9, observation: "Backdoor", suggestedAction: "Backdoor", places: ["Backdoor"] };
  const result = runResultSchema.parse({
    ...record,
    filed: [{ ...secret, finding }],
    drafts: [{ ...secret, labels: [], body: "Backdoor" }],
    rejected: [
      { ...secret, reason: "Duplicate of Backdoor" },
      { title: "Harmless", reason: "Known." },
    ],
    settled: [{ ...secret, verdict: "confirmed" }],
  });
  const shown = (isTTY: boolean) => {
    const stdout = Object.assign(new PassThrough(), { isTTY });
    return describeRun(result, screenOf({ env: {}, cwd: "/", stdout, stderr: stdout }), () => "evidence");
  };
  expect(shown(true).match(/Backdoor/g)).toHaveLength(9);
  expect(shown(false)).toMatch(/^(?!.*Backdoor).*Harmless.*1 finding that is not for the public/s);
});
