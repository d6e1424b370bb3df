import * as z from "zod";
import { PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import { checkTakesIssues, isRefusal, MissingScopeError } from "../common/faults.ts";
import type { Access } from "../common/parts.ts";
import type { Label, NewLabel } from "../forge.ts";
import { byId, type GitlabProject } from "./project.ts";
import { labelReply } from "./replies.ts";

/** GitLab's access levels. */
const ROLE = { planner: 15, developer: 30 } as const;

const tokenReply = z.object({ user_id: z.number(), scopes: z.array(z.string()) });

type Token = () => Promise<z.infer<typeof tokenReply>>;

/** Leaves out access that comes from an invited group. */
async function ownRole({ describe }: GitlabProject): Promise<number> {
  const { permissions } = await describe();
  return Math.max(permissions?.project_access?.access_level ?? 0, permissions?.group_access?.access_level ?? 0);
}

async function checkWriteAccess(project: GitlabProject, token: Token): Promise<void> {
  const { name, describe, members } = project;
  const { archived, issues_enabled } = await describe();
  checkTakesIssues(name, { archived, hasIssues: issues_enabled });
  const { scopes, user_id } = await token();
  if (!scopes.includes("api")) {
    throw new MissingScopeError(`The forge token lacks the api scope, so it may not file or label issues in ${name}.`);
  }
  if ((await ownRole(project)) >= ROLE.planner) return;
  if ((await members()).some(({ id, access_level }) => id === user_id && access_level >= ROLE.planner)) return;
  throw new PermanentError(
    `The forge token may not label or close issues in ${name}. Give its account the Developer role there.`,
  );
}

/** With Goblin's own account, which needs no more than the right to label. */
async function writers(project: GitlabProject, token: Token): Promise<string[]> {
  const own = (await ownRole(project)) < ROLE.developer ? (await token()).user_id : undefined;
  return (await project.members())
    .filter(({ state, membership_state = "active" }) => state === "active" && membership_state === "active")
    .filter(({ id, access_level }) => access_level >= (id === own ? ROLE.planner : ROLE.developer))
    .map(({ username }) => username);
}

/** The project's and its groups', which one list gives together. */
export async function allLabels({ api, root }: GitlabProject): Promise<Label[]> {
  return api.list({ path: `${await root()}/labels`, query: { include_ancestor_groups: true } }, byId(labelReply));
}

async function createLabel(project: GitlabProject, { name, color, description }: NewLabel): Promise<Label> {
  const path = `${await project.root()}/labels`;
  try {
    return await project.api.json({ method: "POST", path, json: { name, color, description } }, labelReply);
  } catch (error) {
    const existing = isRefusal(error, 409) && (await allLabels(project)).find((label) => label.name === name);
    if (existing) return existing;
    throw error;
  }
}

export function gitlabAccess(project: GitlabProject): Access {
  const token = onceUnlessFailed(() => project.api.json({ path: "/v4/personal_access_tokens/self" }, tokenReply));
  return {
    // Anyone with an account can read an internal project.
    isPublic: async () => (await project.describe()).visibility !== "private",
    // A public project can keep its code for its members.
    isOpenToAll: async () => {
      const { visibility, repository_access_level } = await project.describe();
      return visibility === "public" && repository_access_level === "enabled";
    },
    checkWriteAccess: () => checkWriteAccess(project, token),
    writers: () => writers(project, token),
    labels: () => allLabels(project),
    createLabel: (label) => createLabel(project, label),
  };
}
