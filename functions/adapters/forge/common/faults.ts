import { PermanentError } from "../../../base/errors.ts";
import { HttpRefusal, ReplyTooLargeError } from "../../../base/http.ts";
import { MAX_PAGES } from "./api.ts";

// What is wrong reads the same on every forge. `name` is the repository's.

export class MissingScopeError extends PermanentError {}

export function isRefusal(error: unknown, status: number, saying = /^/): error is HttpRefusal {
  return error instanceof HttpRefusal && error.status === status && saying.test(error.message);
}

/** For a `catch`: a reply over its limit counts as none. */
export function unlessTooLarge(error: unknown): undefined {
  if (!(error instanceof ReplyTooLargeError)) throw error;
}

export function checkTakesIssues(name: string, state: { archived: boolean; hasIssues: boolean }): void {
  if (state.archived) {
    throw new PermanentError(`${name} is archived and takes no issues. Unarchive it, or remove the project.`);
  }
  if (!state.hasIssues) throw issuesTurnedOff(name);
}

export function issuesTurnedOff(name: string): PermanentError {
  return new PermanentError(
    `Issues are turned off in ${name}, or hidden from the token. Turn them on in its settings.`,
  );
}

export function emptyRepository(name: string): PermanentError {
  return new PermanentError(`${name} is empty. Push a first commit, then run Goblin again.`);
}

export function unknownBranch(name: string, branch: string, defaultBranch: string): PermanentError {
  return new PermanentError(
    `${name} has no branch "${branch}"; its default branch is "${defaultBranch}". ` +
      "Correct PRIMARY_BRANCH, or branch in goblin.toml.",
  );
}

export function unknownCommit(name: string, commit: string): PermanentError {
  return new PermanentError(`${name} has no commit ${commit}. If its history was rewritten, start a new run.`);
}

export function nothingToCommitTo(name: string, branch: string): PermanentError {
  return new PermanentError(`${name} has no branch "${branch}" to commit to.`);
}

export function nothingToCommentOn(name: string, reference: string): PermanentError {
  return new PermanentError(`${name} has no ${reference} to comment on. It may have been deleted.`);
}

export function tooManyPages(webUrl: string, list: string): PermanentError {
  return new PermanentError(`${webUrl} has more than ${MAX_PAGES} pages of ${list}: too many to read.`);
}
