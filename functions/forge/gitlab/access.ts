import { PersonalAccessTokens, ProjectLabels } from "@gitbeaker/core";
import { z } from "zod";
import { PermanentError } from "../../base/errors.ts";
import { checkTakesIssues, isRefusal, MissingScopeError } from "../common/faults.ts";
import type { Access } from "../common/parts.ts";
import type { Label, NewLabel } from "../forge.ts";
import { PAGE_SIZE } from "./api.ts";
import { labelReply } from "./replies.ts";
import { type Project, ROLE } from "./repository.ts";

const tokenReply = z.object({ user_id: z.number(), scopes: z.array(z.string()) });

async function checkWriteAccess({ api, name, describe, members }: Project): Promise<void> {
  const { archived, issues_enabled, permissions } = await describe();
  checkTakesIssues(name, { archived, hasIssues: issues_enabled });
  const token = await api.call(tokenReply, (via) => new PersonalAccessTokens(via).show());
  if (!token.scopes.includes("api")) {
    throw new MissingScopeError(`The forge token lacks the api scope, so it may not file or label issues in ${name}.`);
  }
  const mayLabel = (role: { access_level: number } | null | undefined): boolean =>
    (role?.access_level ?? 0) >= ROLE.planner;
  if (mayLabel(permissions?.project_access) || mayLabel(permissions?.group_access)) return;
  // `permissions` leaves out access that comes from an invited group.
  if (mayLabel((await members()).find(({ id }) => id === token.user_id))) return;
  throw new PermanentError(
    `The forge token may not label or close issues in ${name}. Give its account the Developer role there.`,
  );
}

/** The project's and its groups', which one list gives together. */
export function allLabels(project: Project): Promise<Label[]> {
  return project.call(z.array(labelReply), (via, id) =>
    new ProjectLabels(via).all(id, { includeAncestorGroups: true, perPage: PAGE_SIZE }),
  );
}

async function createLabel(project: Project, { name, color, description }: NewLabel): Promise<Label> {
  try {
    return await project.call(labelReply, (via, id) => new ProjectLabels(via).create(id, name, color, { description }));
  } catch (error) {
    const existing = isRefusal(error, 409) && (await allLabels(project)).find((label) => label.name === name);
    if (existing) return existing;
    throw error;
  }
}

export function gitlabAccess(project: Project): Access {
  return {
    // Anyone with an account can read an internal project.
    isPublic: async () => (await project.describe()).visibility !== "private",
    // A public project can keep its code for its members.
    isOpenToAll: async () => {
      const { visibility, repository_access_level } = await project.describe();
      return visibility === "public" && repository_access_level === "enabled";
    },
    checkWriteAccess: () => checkWriteAccess(project),
    writers: async () =>
      (await project.members())
        .filter(({ state, membership_state = "active" }) => state === "active" && membership_state === "active")
        .filter(({ access_level }) => access_level >= ROLE.developer)
        .map(({ username }) => username),
    labels: () => allLabels(project),
    createLabel: (label) => createLabel(project, label),
  };
}
