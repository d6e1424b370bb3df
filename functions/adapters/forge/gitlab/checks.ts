import { Commits, Jobs } from "@gitbeaker/core";
import * as z from "zod";
import { PermanentError, RetryableError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { isRefusal } from "../common/faults.ts";
import { type Checks, MAX_STATUS_LENGTH } from "../common/parts.ts";
import type { CiQueue, CommitStatus } from "../delivery.ts";
import { distinctInOrder, PAGE_SIZE } from "./api.ts";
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
  const { context: name, state, url: targetUrl } = status;
  const description = clip(status.description, MAX_STATUS_LENGTH);
  const send = (ref?: string): Promise<unknown> =>
    project
      .find(identified, (via, id) =>
        new Commits(via).editStatus(id, commit, SENT[state], { name, description, targetUrl, ref }),
      )
      .catch((error) => {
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

async function statuses(project: GitlabProject, commit: string): Promise<CommitStatus[]> {
  const options = { all: false, perPage: PAGE_SIZE };
  const all = await project.call(z.array(statusReply), (via, id) => new Commits(via).allStatuses(id, commit, options));
  const latest = new Map<string, CommitStatus>();
  for (const { name: context, status, description, target_url: url } of distinctInOrder(all, ({ id }) => id)) {
    latest.set(context, { context, state: ENDED[status] ?? "pending", description, ...(url && { url }) });
  }
  return [...latest.values()];
}

/** The jobs of the project's pipelines. Their list has no total, so it is read. */
async function ciQueue(project: GitlabProject): Promise<CiQueue> {
  const count = async (scope: "pending" | "running"): Promise<number> =>
    (await project.call(z.array(identified), (via, id) => new Jobs(via).all(id, { scope, perPage: PAGE_SIZE }))).length;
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
