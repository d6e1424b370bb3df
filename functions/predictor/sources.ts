import { z } from "zod";
import type { Redactor } from "../base/redact.ts";
import type { Tracker } from "../forge/forge.ts";
import { type History, withoutConfidential } from "../ledger/history.ts";
import { splitMarker } from "../ledger/marker.ts";
import type { LogSource } from "../logs/logs.ts";
import type { Repo, RepoSource } from "../repo/repo.ts";
import type { StepContext } from "../run/step.ts";
import { OPS_PREFIX } from "./documents.ts";
import type { EvidenceItem } from "./evidence-item.ts";
import { listEvidence } from "./evidence-list.ts";
import { readableBy, unlessConfidential } from "./evidence-readable.ts";

/** All that a run may read of a project. The model's tools show it, and the gate checks citations against it. */
export interface Sources {
  main: Repo;
  ops: Repo | undefined;
  /** Whether anyone can read the ops repository. */
  isOpsPublic?: boolean;
  history: History;
  evidence: readonly EvidenceItem[];
  logs: LogSource | undefined;
  redactor: Redactor;
}

export interface SourcePorts {
  tracker(): Promise<Tracker>;
  repo(): Promise<{ main: RepoSource; ops: (RepoSource & { isOpenToAll(): Promise<boolean> }) | undefined }>;
  logs(): Promise<LogSource | undefined>;
}

async function openOps(context: StepContext, ops: RepoSource): Promise<Repo> {
  const pinned = context.shared("ops-commit", z.string());
  const commit = (await pinned.load()) ?? (await ops.pin());
  await pinned.save(commit);
  return ops.open(commit);
}

/** Opens the sources at the run's pinned commits for as long as `use` takes. */
export async function withSources<T>(
  context: StepContext,
  { ports, history }: { ports: SourcePorts; history: History },
  use: (sources: Sources) => Promise<T>,
): Promise<T> {
  const { store, project, redactor } = context;
  const source = await ports.repo();
  const main = await source.main.open(await context.commit(() => source.main.pin()));
  let ops: Repo | undefined;
  try {
    ops = source.ops && (await openOps(context, source.ops));
    const listed = await listEvidence({ store, project: project.name, main, ops });
    const { hasConfidentialIssues } = await ports.tracker();
    const evidence = hasConfidentialIssues ? listed.map((item) => unlessConfidential(item, history)) : listed;
    return await use({
      main,
      ops,
      isOpsPublic: history.isPublic && (await source.ops?.isOpenToAll()),
      history: withoutConfidential(history),
      evidence: evidence.map((item) => readableBy(history.isPublic ? "team" : "members", item)),
      logs: await ports.logs(),
      redactor,
    });
  } finally {
    await Promise.all([main.close(), ops?.close()]);
  }
}

/** Names the sources that strangers cannot read, even where the repository is public. */
export function internalSources({ ops, isOpsPublic, logs, evidence }: Sources): string[] {
  return [
    ...(ops && !isOpsPublic ? ["the operations repository"] : []),
    ...(logs ? ["the agents' logs"] : []),
    ...(evidence.some(({ origin }) => origin === "store") ? ["the output of experiments"] : []),
  ];
}

/** The same project without those. */
export function withoutInternal(sources: Sources): Sources {
  const ops = sources.isOpsPublic ? sources.ops : undefined;
  const evidence = sources.evidence.filter(({ ref }) => ops || !ref.startsWith(OPS_PREFIX));
  return { ...sources, ops, logs: undefined, evidence: evidence.map((item) => readableBy("public", item)) };
}

/** The repository that a path or glob is in, by its prefix. */
export function locateRef({ main, ops }: Sources, ref: string): { repo: Repo; path: string; prefix: string } {
  const trimmed = ref.trim();
  return ops && trimmed.startsWith(OPS_PREFIX)
    ? { repo: ops, path: trimmed.slice(OPS_PREFIX.length), prefix: OPS_PREFIX }
    : { repo: main, path: trimmed, prefix: "" };
}

/** An issue's title, body and comments, as the model is shown them and as a quote is looked for in them. */
export function issueText({ history }: Sources, number: number): string | undefined {
  const entry = history.entries.get(number);
  if (!entry) return undefined;
  const by = (author: string): string => `${author}${history.trusts(author) ? "" : " (not a maintainer)"}`;
  const { title, state, labels, author, createdAt, body } = entry.issue;
  const head = `#${number} ${title}\n${[state, ...labels].join(", ")}; by ${by(author)} on ${createdAt.slice(0, 10)}`;
  const comments = entry.comments.map(
    (comment) => `--- ${by(comment.author)} on ${comment.createdAt.slice(0, 10)}\n${splitMarker(comment.body).text}`,
  );
  return [head, splitMarker(body).text, ...comments].join("\n\n");
}
