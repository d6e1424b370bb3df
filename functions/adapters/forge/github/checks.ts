import pMap from "p-map";
import * as z from "zod";
import { clip } from "../../../base/text.ts";
import { text } from "../common/api.ts";
import { type Checks, MAX_STATUS_LENGTH, plainPath } from "../common/parts.ts";
import type { CiQueue, CommitStatus } from "../delivery.ts";
import { id } from "./replies.ts";
import type { GithubRepository } from "./repository.ts";

/** Of each status. Jobs are listed a run at a time, so a run beyond these counts as one job. */
const MAX_RUNS_READ = 20;

const STATES = ["pending", "success", "failure"] as const;
const statusesReply = z.array(z.object({ id, context: text, state: text, description: text, target_url: text }));
const runsReply = z.object({ total_count: z.number(), workflow_runs: z.array(z.object({ id })) });
const jobsReply = z.object({ jobs: z.array(z.object({ id, status: z.string() })) }).transform(({ jobs }) => jobs);

async function statuses({ list }: GithubRepository, commit: string): Promise<CommitStatus[]> {
  const call = {
    route: "GET /repos/{owner}/{repo}/commits/{ref}/statuses",
    params: { ref: plainPath(commit) },
  } as const;
  const all = await list(call, statusesReply, { identify: (status) => status.id });
  const latest = new Map<string, CommitStatus>();
  for (const { context, state: given, description, target_url: url } of all.sort((a, b) => a.id - b.id)) {
    const state = STATES.find((known) => known === given) ?? "error";
    latest.set(context.toLowerCase(), { context, state, description, ...(url && { url }) });
  }
  return [...latest.values()];
}

async function ciQueue({ api, list, name }: GithubRepository): Promise<CiQueue> {
  const runsThatAre = (status: "queued" | "in_progress"): Promise<z.infer<typeof runsReply> | undefined> => {
    const params = { status, per_page: MAX_RUNS_READ };
    return api.find({ route: "GET /repos/{owner}/{repo}/actions/runs", params, accept: [403] }, runsReply);
  };
  const [queued, started] = await Promise.all([runsThatAre("queued"), runsThatAre("in_progress")]);
  if (!queued || !started) {
    return { available: false, reason: `Listing the jobs of ${name} takes the permission to read Actions.` };
  }
  const route = "GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs";
  const runs = new Set([...queued.workflow_runs, ...started.workflow_runs].map((run) => run.id));
  const jobs = await pMap(
    runs,
    (run) => list({ route, params: { run_id: run }, accept: [404] }, jobsReply, { identify: (job) => job.id }),
    { concurrency: 4 },
  );
  const count = (status: string, { total_count, workflow_runs }: typeof queued): number =>
    jobs.flat().filter((job) => job.status === status).length + Math.max(0, total_count - workflow_runs.length);
  return { available: true, waiting: count("queued", queued), running: count("in_progress", started) };
}

export function githubChecks(repository: GithubRepository): Checks {
  return {
    setStatus: async (commit, { context, state, description: given, url }) => {
      // GitHub refuses a description that has a character of four bytes, as most emoji are.
      const description = clip(given.replace(/[\u{10000}-\u{10ffff}]/gu, ""), MAX_STATUS_LENGTH);
      const params = { sha: plainPath(commit), context, state, description, target_url: url };
      await repository.api.send({ route: "POST /repos/{owner}/{repo}/statuses/{sha}", params });
    },
    statuses: (commit) => statuses(repository, commit),
    ciQueue: () => ciQueue(repository),
  };
}
