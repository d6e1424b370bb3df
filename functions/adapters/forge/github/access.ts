import * as z from "zod";
import { PermanentError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { checkTakesIssues, isRefusal } from "../common/faults.ts";
import { type Access, sameName } from "../common/parts.ts";
import type { Label, NewLabel } from "../forge.ts";
import { labelFields, labelReply } from "./replies.ts";
import type { GithubRepository } from "./repository.ts";

const permissionReply = z.object({ permission: z.string() });

/**
 * GitHub lists the members of teams only to a token that may read the organisation's members, which a workflow's
 * never may. Asked about one person, it counts every way of having access.
 */
function githubPermission({ api, name, options }: GithubRepository): (login: string) => Promise<boolean | undefined> {
  let isRefused = false;

  return async (login) => {
    if (isRefused) return undefined;
    const route = "GET /repos/{owner}/{repo}/collaborators/{username}/permission";
    const request = api.request({ route, params: { username: login }, accept: [403, 404] });
    const reply = await api.exchange(request);
    // Not every author is a user.
    if (reply.status === 404) return false;
    if (reply.status === 403) {
      isRefused = true;
      options.log.warn(`The token is not told who may write to ${name} through a team. Name those people in trusted.`);
      return undefined;
    }
    // The maintain role is given as "write", and triage as "read". Another App is never believed.
    return /^(?:admin|write)$/.test(api.parse(request, reply, permissionReply).permission) && !login.endsWith("[bot]");
  };
}

const collaboratorsReply = z.array(
  z.object({ login: z.string(), permissions: z.object({ push: z.boolean() }).optional() }),
);

function githubWriters(repository: GithubRepository): Pick<Access, "writers" | "mayWrite"> {
  const { list, credential, describe, name, options } = repository;
  const mayWrite = credential.seesTeams ? undefined : githubPermission(repository);

  /** A bot is no collaborator, and may not ask `/user` who it is. */
  async function ownBot(): Promise<string[]> {
    if (!credential.isBot) return [];
    const login = (await credential.grant?.())?.login ?? (await repository.latestOverview()).viewer;
    return [login.replace(/(?:\[bot\])?$/, "[bot]")];
  }

  async function people(): Promise<string[]> {
    const route = "GET /repos/{owner}/{repo}/collaborators";
    const { permissions, owner } = await describe();
    if (!credential.isBot && permissions?.push === false) {
      options.log.warn(`The token's account cannot write to ${name}, so GitHub does not tell it who can.`);
      return [owner.login];
    }
    try {
      const found = await list({ route, params: { permission: "push" } }, collaboratorsReply, {
        identify: ({ login }) => login,
        keep: { name: "writers", fields: collaboratorsReply },
      });
      return found.filter((person) => person.permissions?.push).map(({ login }) => login);
    } catch (error) {
      // Everyone else is then asked about by name.
      if (mayWrite && isRefusal(error, 403)) return [owner.login];
      throw error;
    }
  }

  return { writers: async () => (await Promise.all([people(), ownBot()])).flat(), ...(mayWrite && { mayWrite }) };
}

const MAX_LABEL_DESCRIPTION_LENGTH = 100;
const CREATE_LABEL = "POST /repos/{owner}/{repo}/labels";

async function mayLabel({ api, credential, describe }: GithubRepository): Promise<boolean> {
  if (credential.grant) return (await credential.grant()).mayWriteIssues;
  // `permissions` describes the account and not the token, and is all false for a bot.
  if (!credential.isBot && (await describe()).permissions?.push === false) return false;
  // A label with no name is refused as invalid only to a token that may write.
  const probe = { route: CREATE_LABEL, params: { name: "" }, accept: [403, 404, 422], repeatable: true } as const;
  return (await api.send(probe)).status === 422;
}

async function checkWriteAccess(repository: GithubRepository): Promise<void> {
  const { name } = repository;
  const { archived, has_issues } = await repository.describe();
  checkTakesIssues(name, { archived, hasIssues: has_issues });
  if (await mayLabel(repository)) return;
  throw new PermanentError(
    `The forge token may not label or close issues in ${name}. It needs write access to the repository's issues: ` +
      '"issues: write" under permissions in a workflow, or Issues, read and write, for a token or an App.',
  );
}

function labels({ list }: GithubRepository): Promise<Label[]> {
  const call = { route: "GET /repos/{owner}/{repo}/labels", params: {} } as const;
  return list(call, z.array(labelReply), {
    identify: ({ id }) => id,
    keep: { name: "labels", fields: z.array(labelFields) },
  });
}

async function createLabel(repository: GithubRepository, { name, color, description }: NewLabel): Promise<Label> {
  const params = { name, color: color.slice(1), description: clip(description, MAX_LABEL_DESCRIPTION_LENGTH) };
  try {
    return await repository.api.json({ route: CREATE_LABEL, params }, labelReply);
  } catch (error) {
    // Another run may have just made it.
    const known = isRefusal(error, 422) ? await labels(repository) : [];
    const duplicate = known.find((label) => sameName(label.name, name));
    if (duplicate) return duplicate;
    throw error;
  }
}

export function githubAccess(repository: GithubRepository): Access {
  return {
    // GitHub calls an internal repository private, though everyone in the enterprise can read it.
    isPublic: async () => {
      const found = await repository.describe();
      return !(found.private === true && found.visibility === "private");
    },
    isOpenToAll: async () => (await repository.describe()).visibility === "public",
    checkWriteAccess: () => checkWriteAccess(repository),
    ...githubWriters(repository),
    labels: () => labels(repository),
    createLabel: (label) => createLabel(repository, label),
  };
}
