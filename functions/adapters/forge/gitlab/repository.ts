import * as z from "zod";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import type { ForgeOptions } from "../common/connection.ts";
import { isPlainPath } from "../common/parts.ts";
import { byId, type GitlabApi, gitlabApi } from "./api.ts";

/** GitLab's access levels. */
export const ROLE = { planner: 15, developer: 30 } as const;

const access = z.object({ access_level: z.number() }).nullish();

export const descriptionReply = z.object({
  id: z.number(),
  path_with_namespace: z.string(),
  visibility: z.string().nullish(),
  repository_access_level: z.string().nullish(),
  archived: z.boolean(),
  // The next two are left out for an account that may not read the code.
  empty_repo: z.boolean().optional(),
  default_branch: z.string().nullish(),
  issues_enabled: z.boolean(),
  permissions: z.object({ project_access: access, group_access: access }).optional(),
});
type Description = z.infer<typeof descriptionReply>;

const memberReply = z.object({
  id: z.number(),
  username: z.string(),
  state: z.string(),
  access_level: z.number(),
  membership_state: z.string().optional(),
});
type Member = z.infer<typeof memberReply>;

export interface GitlabProject {
  name: string;
  api: GitlabApi;
  /** Asked for once. */
  describe(): Promise<Description>;
  /** Direct, inherited and those of invited groups, each at their highest level. Asked for once. */
  members(): Promise<Member[]>;
  /** `/v4/projects/ID`. Not by its path: GitLab refuses a write to the old path of a project that has moved. */
  root(): Promise<string>;
}

export function isNamespacePath(path: string): boolean {
  return /^[\w./-]+$/.test(path) && isPlainPath(path);
}

export function openProject(options: ForgeOptions): GitlabProject {
  const name = options.repo;
  if (!isNamespacePath(name) || !name.includes("/")) {
    throw new InputError("The repository must be written as its full path, such as acme/shop or acme/web/shop.");
  }
  const api = gitlabApi(options);

  const describe = onceUnlessFailed(async () => {
    const found = await api.find({ path: `/v4/projects/${encodeURIComponent(name)}` }, descriptionReply);
    if (found) return found;
    throw new PermanentError(
      `${api.webUrl} has no project ${name} that the token can see. Check the path and the account's access.`,
    );
  });

  const root = async (): Promise<string> => `/v4/projects/${(await describe()).id}`;
  const members = onceUnlessFailed(async () => api.list({ path: `${await root()}/members/all` }, byId(memberReply)));
  return { name, api, root, describe, members };
}
