import * as z from "zod";
import { clip } from "../../../base/text.ts";
import { text } from "../common/api.ts";
import { type Checks, encodePath, MAX_STATUS_LENGTH } from "../common/parts.ts";
import type { CiQueue, CommitStatus } from "../delivery.ts";
import { listOf } from "./replies.ts";
import type { GiteaRepository } from "./repository.ts";

const STATES: Record<string, CommitStatus["state"]> = {
  pending: "pending",
  success: "success",
  skipped: "success",
  failure: "failure",
  warning: "failure",
};

/** Forgejo has no list of a repository's jobs. There a run counts as one job. */
const QUEUES = [
  { list: "jobs", states: ["queued", "in_progress"] },
  { list: "runs", states: ["waiting", "running"] },
];

const statusReply = z.object({ id: z.number(), context: text, status: text, description: text, target_url: text });
const countReply = z.object({ total_count: z.number() });

async function statuses({ api, root }: GiteaRepository, commit: string): Promise<CommitStatus[]> {
  const request = { path: `${root}/statuses/${encodePath(commit)}`, query: { sort: "highestindex" } };
  const all = await api.list(request, { page: listOf(statusReply), identify: ({ id }) => id });
  const latest = new Map<string, CommitStatus>();
  for (const { context, status, description, target_url: url } of all.sort((a, b) => a.id - b.id)) {
    latest.set(context, { context, state: STATES[status] ?? "error", description, ...(url && { url }) });
  }
  return [...latest.values()];
}

async function ciQueue({ api, root, name, describe }: GiteaRepository): Promise<CiQueue> {
  if (!(await describe()).has_actions) return { available: false, reason: `Actions are turned off in ${name}.` };
  const count = async (list: string, status: string): Promise<number | undefined> => {
    const request = { path: `${root}/actions/${list}`, query: { status, page: 1, limit: 1 }, accept: [400, 403] };
    return (await api.find(request, countReply))?.total_count;
  };
  for (const { list, states } of QUEUES) {
    const [waiting, running] = await Promise.all(states.map((status) => count(list, status)));
    if (waiting !== undefined && running !== undefined) return { available: true, waiting, running };
  }
  const reason = `Listing the jobs of ${name} takes Gitea 1.25 and its owner's token, or a Forgejo that lists runs.`;
  return { available: false, reason };
}

export function giteaChecks(repository: GiteaRepository): Checks {
  const { api, root } = repository;
  return {
    setStatus: async (commit, { context, state, description, url }) => {
      const json = { context, state, description: clip(description, MAX_STATUS_LENGTH), target_url: url };
      await api.send({ method: "POST", path: `${root}/statuses/${encodePath(commit)}`, json });
    },
    statuses: (commit) => statuses(repository, commit),
    ciQueue: () => ciQueue(repository),
  };
}
