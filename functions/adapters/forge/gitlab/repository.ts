import { ProjectMembers, Projects } from "@gitbeaker/core";
import * as z from "zod";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import type { Connection } from "../common/connection.ts";
import { isPlainPath } from "../common/parts.ts";
import { type Call, type CallOptions, type GitlabApi, gitlabApi, PAGE_SIZE, type Via } from "./api.ts";

export interface GitlabOptions extends Connection {
  /** `group/name`, with any subgroups between them. */
  repo: string;
}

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

type ProjectCall = (via: Via, id: number) => Promise<unknown>;

export interface GitlabProject {
  options: GitlabOptions;
  name: string;
  api: GitlabApi;
  /** Asked for once. */
  describe(): Promise<Description>;
  /** Direct, inherited and those of invited groups, each at their highest level. Asked for once. */
  members(): Promise<Member[]>;
  /** As the API's, with the project's id: GitLab refuses a write to the old path of a project that has moved. */
  call<T>(schema: z.ZodType<T>, call: ProjectCall, options?: CallOptions): Promise<T>;
  find<T>(schema: z.ZodType<T>, call: ProjectCall, options?: CallOptions): Promise<T | undefined>;
}

export function isNamespacePath(path: string): boolean {
  return /^[\w./-]+$/.test(path) && isPlainPath(path);
}

export function openProject(options: GitlabOptions): GitlabProject {
  const name = options.repo;
  if (!isNamespacePath(name) || !name.includes("/")) {
    throw new InputError("The repository must be written as its full path, such as acme/shop or acme/web/shop.");
  }
  const api = gitlabApi(options);

  const describe = onceUnlessFailed(async () => {
    const found = await api.find(descriptionReply, (via) => new Projects(via).show(name));
    if (found) return found;
    throw new PermanentError(
      `${api.webUrl} has no project ${name} that the token can see. Check the path and the account's access.`,
    );
  });

  async function withId(call: ProjectCall): Promise<Call> {
    const { id } = await describe();
    return (via) => call(via, id);
  }

  const members = onceUnlessFailed(async () => {
    const list = await withId((via, id) =>
      new ProjectMembers(via).all(id, { includeInherited: true, perPage: PAGE_SIZE }),
    );
    return api.call(z.array(memberReply), list);
  });

  return {
    options,
    name,
    api,
    describe,
    members,
    call: async (schema, call, settings) => api.call(schema, await withId(call), settings),
    find: async (schema, call, settings) => api.find(schema, await withId(call), settings),
  };
}
