import { z } from "zod";
import { isRefusal } from "../common/faults.ts";
import type { Access } from "../common/parts.ts";
import type { Overview } from "./overview.ts";
import { githubPermission } from "./permission.ts";
import type { Repository } from "./repository.ts";

const collaboratorsReply = z.array(
  z.object({ login: z.string(), permissions: z.object({ push: z.boolean() }).optional() }),
);

export function githubWriters(repository: Repository, overview: Overview): Pick<Access, "writers" | "mayWrite"> {
  const { list, credential, describe, name, options } = repository;
  const mayWrite = credential.seesTeams ? undefined : githubPermission(repository);

  /** A bot is no collaborator, and may not ask `/user` who it is. */
  async function ownBot(): Promise<string[]> {
    if (!credential.isBot) return [];
    const login = (await credential.grant?.())?.login ?? (await overview.latest()).viewer;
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
