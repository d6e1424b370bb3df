import * as z from "zod";
import { type Clock, daysBetween } from "../../../base/clock.ts";
import { PermanentError } from "../../../base/errors.ts";
import { HttpRefusal } from "../../../base/http.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import { time } from "../common/api.ts";
import { checkTakesIssues, isRefusal, MissingScopeError } from "../common/faults.ts";
import { type Access, sameName } from "../common/parts.ts";
import type { Label, NewLabel } from "../forge.ts";
import { account, labelReply, listOf } from "./replies.ts";
import type { GiteaRepository } from "./repository.ts";
import { byId, giteaApi } from "./repository.ts";

// Gitea lists no writers. Its assignees are the writers and, in an organisation, the members of teams that only read,
// or write only some units. Only an administrator is told a person's rights, and even then not those from such teams.

/** How long something that only a writer can do shows that someone is one. */
const RECENT_DAYS = 90;
const MAX_ACTIVITIES = 500;
const WRITER_ACTIVITIES = ["commit_repo", "merge_pull_request", "auto_merge_pull_request", "push_tag", "delete_branch"];

const isRecent = (at: string, clock: Clock): boolean => daysBetween(at, clock.now()) < RECENT_DAYS;
const allowsWriting = (right: string | undefined): boolean => /^(?:write|admin|owner)$/.test(right ?? "");

const teamReply = z
  .object({ id: z.number(), permission: z.string(), units_map: z.record(z.string(), z.string()).nullish() })
  .transform(({ id, permission, units_map }) => ({
    id,
    writes: allowsWriting(units_map ? units_map["repo.code"] : permission),
    triages: allowsWriting(units_map?.["repo.issues"]),
  }));
type Team = z.infer<typeof teamReply>;

const permissionReply = z.object({ permission: z.string() });
const activityReply = z.object({ id: z.number(), op_type: z.string(), act_user: account.nullish(), created: time });

interface Staff {
  assignees: string[];
  /** Undefined when the token is not told. */
  teams: Team[] | undefined;
}

async function listStaff({ api, root, describe }: GiteaRepository): Promise<Staff> {
  const { owner } = await describe();
  const assignees = (await api.json({ path: `${root}/assignees` }, listOf(account))).map(({ login }) => login);
  // A person is an assignee of their own repository, and has no teams.
  if (assignees.includes(owner.login)) return { assignees, teams: [] };
  return { assignees, teams: await api.find({ path: `${root}/teams`, accept: [403] }, listOf(teamReply)) };
}

const allWrite = ({ teams }: Staff): boolean => teams?.every(({ writes }) => writes) ?? false;

/** Those that the token is shown: with read:organization, its account's own teams, or all if it is an owner. */
async function membersOfWritingTeams({ api }: GiteaRepository, { teams = [] }: Staff): Promise<string[]> {
  const members: string[] = [];
  for (const { id } of teams.filter(({ writes }) => writes)) {
    const paging = { page: listOf(account), identify: ({ login }: { login: string }) => login, uncounted: true };
    const found = await api.list({ path: `/teams/${id}/members`, accept: [403, 404] }, paging);
    members.push(...found.map(({ login }) => login));
  }
  return members;
}

async function recentPushers({ api, root, options }: GiteaRepository): Promise<string[]> {
  const request = { path: `${root}/activities/feeds`, accept: [403, 404] };
  return (await api.list(request, { ...byId(activityReply), limit: MAX_ACTIVITIES }))
    .filter(({ op_type, created }) => WRITER_ACTIVITIES.includes(op_type) && isRecent(created, options.clock))
    .flatMap(({ act_user }) => act_user?.login ?? []);
}

async function isSaidToWrite({ api, root, describe }: GiteaRepository, login: string): Promise<boolean> {
  const path = `${root}/collaborators/${encodeURIComponent(login)}/permission`;
  const said = await api.find({ path, accept: [403] }, permissionReply);
  // Anyone else is answered only about themselves, and then this is Goblin's own account.
  return said !== undefined && (allowsWriting(said.permission) || (await describe()).permissions?.admin === false);
}

function giteaWriters(repository: GiteaRepository): Pick<Access, "writers" | "mayWrite"> {
  const { name, options } = repository;
  let staff = onceUnlessFailed(() => listStaff(repository));
  const members = onceUnlessFailed(async () => membersOfWritingTeams(repository, await staff()));
  const pushers = onceUnlessFailed(() => recentPushers(repository));

  async function writers(): Promise<string[]> {
    staff = onceUnlessFailed(() => listStaff(repository));
    const listed = await staff();
    return allWrite(listed) ? listed.assignees : [];
  }

  async function mayWrite(login: string, triagedAt?: string): Promise<boolean> {
    const listed = await staff();
    if (!listed.assignees.some((assignee) => sameName(assignee, login))) return false;
    if (allWrite(listed)) return true;
    const onlyWritersTriage = listed.teams?.every(({ writes, triages }) => writes || !triages);
    if (onlyWritersTriage && triagedAt && isRecent(triagedAt, options.clock)) return true;
    if (await isSaidToWrite(repository, login)) return true;
    if ((await pushers()).includes(login) || (await members()).includes(login)) return true;
    options.log.warn(`Nothing shows that ${login} may write to ${name}. If they may, name them in trusted.`);
    return false;
  }

  return { writers, mayWrite };
}

async function checkWriteAccess({ api, root, name, describe }: GiteaRepository): Promise<void> {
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

/**
 * A private repository can open its issues or its code to visitors, and its description does not say so. A visitor is
 * told that it does not exist only while all of it is closed.
 */
async function isPublic({ root, options, describe }: GiteaRepository): Promise<boolean> {
  if (!(await describe()).private) return true;
  const visitor = giteaApi({ ...options, token: "" });
  const statusOf = async (path: string): Promise<number> =>
    (await visitor.send({ path, accept: [401, 403, 404] })).status;
  const status = await statusOf(root);
  if (status === 404) return false;
  if (status < 300) return true;
  // A site that shows nothing before signing in refuses this too.
  return ![401, 403].includes(await statusOf("/version"));
}

// Gitea 1.25 gives them all when no page is asked for, but later versions give only the first 30.
export function ownLabels({ api, root }: GiteaRepository): Promise<Label[]> {
  return api.list({ path: `${root}/labels` }, byId(labelReply));
}

export async function organisationLabels({ api, options, describe }: GiteaRepository): Promise<Label[]> {
  const { owner } = await describe();
  const path = `/orgs/${owner.login}/labels`;
  // A public organisation shows its labels to anyone, yet not to a token without read:organization.
  const clients = owner.visibility === "public" ? [giteaApi({ ...options, token: "" }), api] : [api];
  for (const client of clients) {
    try {
      return await client.list({ path, accept: [404] }, byId(labelReply));
    } catch (error) {
      const forbidden = error instanceof HttpRefusal && [401, 403].includes(error.status);
      if (!forbidden && !(error instanceof MissingScopeError)) throw error;
    }
  }
  options.log.warn(`If ${owner.login} is an organisation, its labels are hidden: the token lacks read:organization.`);
  return [];
}

const describedLabel = z.object({ id: z.number(), name: z.string(), description: z.string().nullish() });
const issuePage = listOf(z.object({ number: z.number(), labels: listOf(z.object({ id: z.number() })) }));

/** Gitea lets a name be used twice. Each later copy that Goblin made hands its issues to the oldest, and is deleted. */
async function mergeDuplicateLabels({ api, root }: GiteaRepository, wanted: readonly NewLabel[]): Promise<void> {
  const labels = await api.list({ path: `${root}/labels` }, byId(describedLabel));
  const merges = wanted.flatMap(({ name, description }) => {
    const [kept, ...later] = labels.filter((label) => label.name === name).sort((a, b) => a.id - b.id);
    if (!kept) return [];
    return later.filter((label) => label.description === description).map((duplicate) => ({ duplicate, kept }));
  });
  if (merges.length === 0) return;

  // Gitea filters by a label's name, and wrongly when two share it, so every issue and pull request is listed.
  const request = { path: `${root}/issues`, query: { state: "all" } };
  const issues = await api.list(request, { page: issuePage, identify: ({ number }) => number });
  for (const { duplicate, kept } of merges) {
    for (const { number } of issues.filter((issue) => issue.labels.some(({ id }) => id === duplicate.id))) {
      const path = `${root}/issues/${number}/labels`;
      await api.send({ method: "POST", path, json: { labels: [kept.id] }, repeatable: true });
    }
    await api.send({ method: "DELETE", path: `${root}/labels/${duplicate.id}`, accept: [404], repeatable: true });
  }
}

export function giteaAccess(repository: GiteaRepository): Access {
  const { api, root, describe } = repository;
  return {
    isPublic: onceUnlessFailed(() => isPublic(repository)),
    isOpenToAll: async () => {
      const found = await describe();
      return found.private === false && found.owner.visibility === "public";
    },
    checkWriteAccess: () => checkWriteAccess(repository),
    ...giteaWriters(repository),
    labels: async (wanted) => {
      const own = await ownLabels(repository);
      if (wanted.every((name) => own.some((label) => sameName(label.name, name)))) return own;
      return [...own, ...(await organisationLabels(repository))];
    },
    mergeDuplicateLabels: (labels) => mergeDuplicateLabels(repository, labels),
    createLabel: (label) => api.json({ method: "POST", path: `${root}/labels`, json: label }, labelReply),
  };
}
