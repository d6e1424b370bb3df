import * as z from "zod";
import { PermanentError, RetryableError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { isRefusal } from "../common/faults.ts";
import { type Checks, MAX_STATUS_LENGTH } from "../common/parts.ts";
import type { CiQueue, CommitStatus } from "../delivery.ts";
import { byId } from "./api.ts";
import { openPullRequests } from "./pulls.ts";
import { text } from "./replies.ts";
import type { GitlabProject } from "./repository.ts";

/** GitLab has no `error`. `canceled` is its one ending that is neither a pass nor a failure. */
const SENT = { pending: "pending", success: "success", failure: "failed", error: "canceled" } as const;
/** Any other state has not ended. */
const ENDED: Record<string, CommitStatus["state"]> = {
  success: "success",
  skipped: "success",
  failed: "failure",
  canceled: "error",
};

const identified = z.object({ id: z.number() });
const statusReply = identified.extend({ name: z.string(), status: z.string(), description: text, target_url: text });

async function setStatus(project: GitlabProject, commit: string, status: CommitStatus): Promise<void> {
  const { context: name, state, url } = status;
  const json = { state: SENT[state], name, description: clip(status.description, MAX_STATUS_LENGTH), target_url: url };
  const path = `${await project.root()}/statuses/${encodeURIComponent(commit)}`;
  const send = (ref?: string): Promise<unknown> =>
    project.api.find({ method: "POST", path, json: { ...json, ref } }, identified).catch((error) => {
      if (state === "pending" && isRefusal(error, 400, /Cannot transition status/)) return "already pending";
      // The statuses of one commit are set under a lock.
      if (isRefusal(error, 409)) throw new RetryableError(`Another status is being set on ${commit}. Try again.`);
      if (!isRefusal(error, 403)) throw error;
      throw new PermanentError(
        `The token may not set a status on ${commit} in ${project.name}. ` +
          "It needs the Developer role and, on a protected branch, the right to merge.",
      );
    });
  if (await send()) return;
  // A status needs a ref, and no branch holds a commit from a fork.
  const pull = (await openPullRequests(project)).find((open) => open.commit === commit);
  if (pull && (await send(`refs/merge-requests/${pull.number}/head`))) return;
  throw new PermanentError(`No branch or open merge request of ${project.name} has the commit ${commit}.`);
}

async function statuses({ api, root }: GitlabProject, commit: string): Promise<CommitStatus[]> {
  const path = `${await root()}/repository/commits/${encodeURIComponent(commit)}/statuses`;
  const all = await api.list({ path, query: { all: false } }, byId(statusReply));
  const latest = new Map<string, CommitStatus>();
  for (const { name: context, status, description, target_url: url } of all.sort((a, b) => a.id - b.id)) {
    latest.set(context, { context, state: ENDED[status] ?? "pending", description, ...(url && { url }) });
  }
  return [...latest.values()];
}

/** The jobs of the project's pipelines. Their list has no total, so it is read. */
async function ciQueue(project: GitlabProject): Promise<CiQueue> {
  const count = async (scope: "pending" | "running"): Promise<number> =>
    (await project.api.list({ path: `${await project.root()}/jobs`, query: { scope } }, byId(identified))).length;
  try {
    const [waiting, running] = await Promise.all([count("pending"), count("running")]);
    return { available: true, waiting, running };
  } catch (error) {
    if (!isRefusal(error, 403)) throw error;
    return { available: false, reason: `CI/CD is turned off in ${project.name}, or hidden from the token.` };
  }
}

export function gitlabChecks(project: GitlabProject): Checks {
  return {
    setStatus: (commit, status) => setStatus(project, commit, status),
    statuses: (commit) => statuses(project, commit),
    ciQueue: () => ciQueue(project),
  };
}
