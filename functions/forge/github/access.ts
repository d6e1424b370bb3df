import { z } from "zod";
import { PermanentError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { checkTakesIssues, isRefusal } from "../common/faults.ts";
import { type Access, sameName } from "../common/parts.ts";
import type { Label, NewLabel } from "../forge.ts";
import type { Overview } from "./overview.ts";
import { labelFields, labelReply, strangersCanRead } from "./replies.ts";
import type { Repository } from "./repository.ts";
import { githubWriters } from "./writers.ts";

const MAX_LABEL_DESCRIPTION_LENGTH = 100;
const CREATE_LABEL = "POST /repos/{owner}/{repo}/labels";

async function mayLabel({ api, credential, describe }: Repository): Promise<boolean> {
  if (credential.grant) return (await credential.grant()).mayWriteIssues;
  // `permissions` describes the account and not the token, and is all false for a bot.
  if (!credential.isBot && (await describe()).permissions?.push === false) return false;
  // A label with no name is refused as invalid only to a token that may write.
  const probe = { route: CREATE_LABEL, params: { name: "" }, accept: [403, 404, 422], repeatable: true } as const;
  return (await api.send(probe)).status === 422;
}

async function checkWriteAccess(repository: Repository): Promise<void> {
  const { name } = repository;
  const { archived, has_issues } = await repository.describe();
  checkTakesIssues(name, { archived, hasIssues: has_issues });
  if (await mayLabel(repository)) return;
  throw new PermanentError(
    `The forge token may not label or close issues in ${name}. It needs write access to the repository's issues: ` +
      '"issues: write" under permissions in a workflow, or Issues, read and write, for a token or an App.',
  );
}

function labels({ list }: Repository): Promise<Label[]> {
  const call = { route: "GET /repos/{owner}/{repo}/labels", params: {} } as const;
  return list(call, z.array(labelReply), {
    identify: ({ id }) => id,
    keep: { name: "labels", fields: z.array(labelFields) },
  });
}

async function createLabel(repository: Repository, { name, color, description }: NewLabel): Promise<Label> {
  const params = { name, color: color.slice(1), description: clip(description, MAX_LABEL_DESCRIPTION_LENGTH) };
  try {
    return await repository.api.json({ route: CREATE_LABEL, params }, labelReply);
  } catch (error) {
    // Another run may have just made it.
    const known = isRefusal(error, 422) ? await labels(repository) : [];
    const twin = known.find((label) => sameName(label.name, name));
    if (twin) return twin;
    throw error;
  }
}

export function githubAccess(repository: Repository, overview: Overview): Access {
  return {
    isPublic: async () => strangersCanRead(await repository.describe()),
    isOpenToAll: async () => (await repository.describe()).visibility === "public",
    checkWriteAccess: () => checkWriteAccess(repository),
    ...githubWriters(repository, overview),
    labels: () => labels(repository),
    createLabel: (label) => createLabel(repository, label),
  };
}
