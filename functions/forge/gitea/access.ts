import { PermanentError } from "../../base/errors.ts";
import { HttpRefusal } from "../../base/http.ts";
import { remembering } from "../../base/once.ts";
import { checkTakesIssues, isRefusal, MissingScopeError } from "../common/faults.ts";
import type { Access } from "../common/parts.ts";
import type { Label } from "../forge.ts";
import { giteaApi, type Paging } from "./api.ts";
import { labelReply, listOf } from "./replies.ts";
import type { Repository } from "./repository.ts";
import { giteaWriters } from "./writers.ts";

// Gitea 1.25 gives them all when no page is asked for, but later versions give only the first 30.
const LABEL_PAGES: Paging<Label> = { page: listOf(labelReply), identify: ({ id }) => id };

async function checkWriteAccess({ api, root, name, describe }: Repository): Promise<void> {
  const { archived, has_issues, external_tracker } = await describe();
  checkTakesIssues(name, { archived, hasIssues: has_issues && !external_tracker });
  // `permissions` describes the account and not the token. An empty label is refused as invalid only to a writer.
  try {
    await api.send({ method: "POST", path: `${root}/labels`, json: {}, accept: [422], repeatable: true });
  } catch (error) {
    if (!isRefusal(error, 403)) throw error;
    throw new PermanentError(
      `The forge token may not label or close issues in ${name}. ` +
        "It needs the write:issue scope, and its account needs write access to the repository.",
    );
  }
}

export function ownLabels({ api, root }: Repository): Promise<Label[]> {
  return api.list({ path: `${root}/labels` }, LABEL_PAGES);
}

export async function organisationLabels({ api, options, describe }: Repository): Promise<Label[]> {
  const { owner } = await describe();
  const path = `/orgs/${owner.login}/labels`;
  // A public organisation shows its labels to anyone, yet not to a token without read:organization.
  const askers = owner.visibility === "public" ? [giteaApi({ ...options, token: "" }), api] : [api];
  for (const asker of askers) {
    try {
      return await asker.list({ path, accept: [404] }, LABEL_PAGES);
    } catch (error) {
      const forbidden = error instanceof HttpRefusal && [401, 403].includes(error.status);
      if (!forbidden && !(error instanceof MissingScopeError)) throw error;
    }
  }
  options.log.warn(`If ${owner.login} is an organisation, its labels are hidden: the token lacks read:organization.`);
  return [];
}

/**
 * A private repository can open its issues or its code to visitors, and its description does not say so. A visitor is
 * told that it does not exist only while all of it is closed.
 */
async function isPublic({ root, options, describe }: Repository): Promise<boolean> {
  if (!(await describe()).private) return true;
  const visitor = giteaApi({ ...options, token: "" });
  const statusOf = async (path: string): Promise<number> =>
    (await visitor.send({ path, accept: [401, 403, 404] })).status;
  if ((await statusOf(root)) === 404) return false;
  // A site that shows nothing before signing in refuses this too.
  return ![401, 403].includes(await statusOf("/version"));
}

export function giteaAccess(repository: Repository): Access {
  const { api, root, describe } = repository;
  return {
    isPublic: remembering(() => isPublic(repository)),
    isOpenToAll: async () => {
      const found = await describe();
      return found.private === false && found.owner.visibility === "public";
    },
    checkWriteAccess: () => checkWriteAccess(repository),
    ...giteaWriters(repository),
    labels: async (wanted) => {
      const own = await ownLabels(repository);
      const names = new Set(own.map((label) => label.name.toLowerCase()));
      if (wanted.every((name) => names.has(name.toLowerCase()))) return own;
      return [...own, ...(await organisationLabels(repository))];
    },
    createLabel: (label) => api.json({ method: "POST", path: `${root}/labels`, json: label }, labelReply),
  };
}
