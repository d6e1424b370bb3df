import type { Comment, Issue } from "../../functions/adapters/forge/forge.ts";
import type { Store } from "../../functions/adapters/store/store.ts";
import { DAY } from "../../functions/base/clock.ts";
import type { RunResult } from "../../functions/engine/result.ts";
import { readHistory } from "../../functions/issues/history.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import type { Mirror } from "../../functions/issues/mirror.ts";
import { VERDICT_RULE } from "../../functions/issues/verdict.ts";

// An invented shop, for tests, the benchmark and the picture in the README. None of it is a measurement.

export const NOW = "2026-12-25T06:30:00.000Z";
const SITE = "https://forge.example/acme/shop";
const ago = (days: number) => new Date(Date.parse(NOW) - (days + 0.02) * DAY).toISOString();

const TOPICS = [
  [
    "A retried payment webhook charges the card twice",
    "src/pay/webhook.ts",
    "await charge(order)",
    "The handler charges before it records the event, and the provider retries after 5 seconds.",
    "A slow reply leads to a second charge.",
    "Record the event id first, and skip ids already seen.",
  ],
  [
    "The nightly backup has never been restored",
    "ops/backup.sh",
    "pg_dump shop | gzip",
    "Nothing reads the dump back, and the pipe hides a failing dump.",
    "The backups are incomplete.",
    "Restore one into a scratch database each week.",
  ],
  [
    "CI does not run the checkout tests",
    "ci/test.yml",
    "vitest run test/unit",
    "The 14 files under test/checkout match no command in CI.",
    "Some of them already fail.",
    "Run the whole test folder.",
  ],
  [
    "Stock can go negative under two orders at once",
    "src/stock.ts",
    "if (left >= count)",
    "The check and the update are separate statements.",
    "Two buyers can both get the last item.",
    "Make the update conditional.",
  ],
  [
    "The export loads every order into memory",
    "src/export.ts",
    "await orders.all()",
    "The whole table is read before the first row is written.",
    "A year of orders ends the process.",
    "Stream the rows.",
  ],
] as const;

export function exampleMirror(count: number, source = "https://forge.example/acme/shop"): Mirror {
  let seed = 11;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const issues: Issue[] = [];
  const comments: Comment[] = [];
  const say = (issue: number, author: string, body: string, at: string) =>
    comments.push({ id: comments.length + 1, issue, author, body, createdAt: at, updatedAt: at });
  const file = (at: string, issue: Pick<Issue, "title" | "body" | "labels" | "state" | "closedAt">) => {
    const number = issues.length + 1;
    return issues.push({
      number,
      author: "goblin-bot",
      url: `${SITE}/issues/${number}`,
      createdAt: at,
      updatedAt: at,
      ...issue,
    });
  };

  for (let age = count - 1; age >= 0; age--) {
    const [title, path, quote, observation, theory, action] = TOPICS[age % TOPICS.length] ?? TOPICS[0];
    const probability = [0.8, 0.65, 0.55][age] ?? Math.round((0.22 + 0.74 * random()) * 20) / 20;
    const cameTrue = age === 0 || random() < probability - 0.1;
    const isTested = age === 0 || (age > 2 && random() < 0.7);
    const status =
      age < 3
        ? "unreviewed"
        : random() < 0.3 && !(isTested && cameTrue)
          ? "backlog"
          : cameTrue
            ? "actioned"
            : "dismissed";
    const [at, decidedAt] = [ago(age), ago(age - 2.5 * random())];
    const isClosed = status === "actioned" || status === "dismissed";
    const marker = {
      type: "prediction",
      runId: `run-${age}`,
      key: `cause-${age}`,
      probability,
      costUsd: 0.31,
      commit: "4f2a9c1",
      kind: ["risk", "gap", "challenge"][age % 3],
      analyst: age % 4 ? "model-a" : "model-b",
      prompt: age < count / 2 ? "9be1c04a" : "27d5f3e8",
      expect: isTested ? "charges once" : undefined,
      citations: [{ source: "file" as const, ref: path, hash: "0123456789abcdef", passage: quote }],
    };
    const body = `${observation}\n\n---\n\n**Theory**: ${theory}\n\n**Confidence**: ${Math.round(probability * 100)}%\n\n**Evidence checked**:\n- [\`${path}:41\`](${SITE}/src/commit/4f2a9c1/${path}#L41): \`${quote}\`\n\n**Suggested action**: ${action}`;
    const ending = isClosed ? { state: "closed" as const, closedAt: decidedAt } : { state: "open" as const };
    const number = file(at, { title, body: withMarker(body, marker), labels: [`prediction/${status}`], ...ending });
    if (isTested) {
      const task = withMarker(`## Task\n\n${theory}`, { ...marker, type: "action", prediction: number });
      file(at, {
        title: `action: test prediction #${number} — run-check payments`,
        body: task,
        labels: ["action"],
        state: "closed",
      });
      const verdict = cameTrue ? "confirmed" : "refuted";
      const said = cameTrue
        ? "**Confirmed.** `charges once` failed, as predicted.\n\n| Check | Result | Detail |\n| --- | --- | --- |\n| charges once | **failed** | 2 charges for one order |\n| refunds in full | passed |  |"
        : "**Refuted**: the check passed.";
      say(
        number,
        "goblin-bot",
        withMarker(said, { type: "result", runId: `test-${age}`, key: marker.key, verdict, rule: VERDICT_RULE }),
        at,
      );
    }
    if (isClosed)
      say(number, "maintainer", status === "actioned" ? "Actioned: fixed." : "Dismissed: handled upstream.", decidedAt);
  }
  const people = { writers: ["maintainer", "goblin-bot"], bots: [] };
  return {
    schemaVersion: 1,
    source,
    readWholeAt: NOW,
    since: {},
    isPublic: true,
    labels: [],
    ...people,
    issues,
    comments,
  };
}

export const exampleHistory = (count: number) => readHistory(exampleMirror(count), []);

export function putEvidence(store: Store, project: string, name: string, fields: Record<string, unknown>) {
  const [category, day] = name.split("/");
  const at = `${day?.slice(0, 10)}T05:00:00.000Z`;
  const envelope = {
    schemaVersion: 1,
    category,
    project,
    formula: "f",
    runId: name,
    commit: null,
    startedAt: at,
    finishedAt: at,
  };
  const content = { verdict: "passed", summary: "", checks: [], data: null, ...fields };
  return store.put(`${project}/evidence/${name}.json`, JSON.stringify({ ...envelope, ...content }));
}

export function putForecast(store: Store, project: string, name: string, question: string, answer: object | null) {
  const data = {
    question,
    turnReason: "completed",
    answer: answer && { rationale: "The release is on its usual schedule.", ...answer },
  };
  return putEvidence(store, project, name, { data });
}

export function putRun(store: Store, project: string, age: number, fields: Partial<RunResult> = {}) {
  const formula = fields.formula ?? "run-predictor";
  const runId = `${ago(age).replace(/[-:]|\.\d+/g, "")}-${formula}`;
  const run: RunResult = {
    schemaVersion: 1,
    runId,
    project,
    formula,
    dryRun: false,
    outcome: "passed",
    reason: "Nothing new to file.",
    analyst: "model-a",
    steps: [],
    filed: [],
    rejected: [],
    evidence: [],
    startedAt: ago(age),
    finishedAt: ago(age),
    usage: { inputTokens: 9000, outputTokens: 800, costUsd: 0.31 },
    ...fields,
  };
  return store.put(`${project}/runs/${runId}.json`, JSON.stringify(run));
}

export async function fillStore(store: Store, project: string, days = 30) {
  for (let age = 0; age < days; age++) {
    const day = ago(age).slice(0, 10);
    const rejected =
      age % 2 ? [] : [{ title: "Sessions never expire", reason: "The quoted line is not in src/session.ts." }];
    await putRun(store, project, age, { rejected });
    await store.put(
      `${project}/spend/${day}.json`,
      JSON.stringify({ schemaVersion: 1, spentUsd: 0.25 + ((age * 7) % 11) / 40, heldUsd: {} }),
    );
    await putEvidence(store, project, `check/${day}`, { verdict: age % 11 === 0 ? "failed" : "passed" });
    if (age % 2 === 0) await putEvidence(store, project, `holdout/${day}`, { verdict: age === 8 ? "error" : "passed" });
    if (age % 7 === 1) await putEvidence(store, project, `resources/${day}`, {});
    const confidence = Math.max(0.5, 0.85 - age / 100 + Math.sin(age) / 25);
    await putForecast(store, project, `forecast/${day}`, "Will the payment provider retire its v2 API before March?", {
      pick: "Yes",
      confidence,
    });
  }
}
