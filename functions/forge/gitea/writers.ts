import { z } from "zod";
import { type Clock, daysBetween } from "../../base/clock.ts";
import { remembering } from "../../base/once.ts";
import { type Access, sameName } from "../common/parts.ts";
import { time } from "../common/replies.ts";
import { account, listOf } from "./replies.ts";
import type { Repository } from "./repository.ts";

// Gitea lists no writers. Its assignees are the writers and, in an organisation, the members of teams that only read,
// or write only some units. Only an administrator is told a person's rights, and even then not those from such teams.

/** How long something that only a writer can do shows that someone is one. */
const PROOF_DAYS = 90;
const MOST_ACTIVITIES = 500;
const WRITERS_DEEDS = ["commit_repo", "merge_pull_request", "auto_merge_pull_request", "push_tag", "delete_branch"];

const isRecent = (at: string, clock: Clock): boolean => daysBetween(at, clock.now()) < PROOF_DAYS;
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

interface Roll {
  assignees: string[];
  /** Undefined when the token is not told. */
  teams: Team[] | undefined;
}

async function callRoll({ api, root, describe }: Repository): Promise<Roll> {
  const { owner } = await describe();
  const assignees = (await api.json({ path: `${root}/assignees` }, listOf(account))).map(({ login }) => login);
  // A person is an assignee of their own repository, and has no teams.
  if (assignees.includes(owner.login)) return { assignees, teams: [] };
  return { assignees, teams: await api.find({ path: `${root}/teams`, accept: [403] }, listOf(teamReply)) };
}

const allWrite = ({ teams }: Roll): boolean => teams?.every(({ writes }) => writes) ?? false;

/** Those that the token is shown: with read:organization, its account's own teams, or all if it is an owner. */
async function membersOfWritingTeams({ api }: Repository, { teams = [] }: Roll): Promise<string[]> {
  const members: string[] = [];
  for (const { id } of teams.filter(({ writes }) => writes)) {
    const paging = { page: listOf(account), identify: ({ login }: { login: string }) => login, uncounted: true };
    const found = await api.list({ path: `/teams/${id}/members`, accept: [403, 404] }, paging);
    members.push(...found.map(({ login }) => login));
  }
  return members;
}

async function recentPushers({ api, root, options }: Repository): Promise<string[]> {
  const paging = { page: listOf(activityReply), limit: MOST_ACTIVITIES };
  const request = { path: `${root}/activities/feeds`, accept: [403, 404] };
  return (await api.list(request, { ...paging, identify: ({ id }) => id }))
    .filter(({ op_type, created }) => WRITERS_DEEDS.includes(op_type) && isRecent(created, options.clock))
    .flatMap(({ act_user }) => act_user?.login ?? []);
}

async function isSaidToWrite({ api, root, describe }: Repository, login: string): Promise<boolean> {
  const path = `${root}/collaborators/${encodeURIComponent(login)}/permission`;
  const said = await api.find({ path, accept: [403] }, permissionReply);
  // Anyone else is answered only about themselves, and then this is Goblin's own account.
  return said !== undefined && (allowsWriting(said.permission) || (await describe()).permissions?.admin === false);
}

export function giteaWriters(repository: Repository): Pick<Access, "writers" | "mayWrite"> {
  const { name, options } = repository;
  let roll = remembering(() => callRoll(repository));
  const members = remembering(async () => membersOfWritingTeams(repository, await roll()));
  const pushers = remembering(() => recentPushers(repository));

  async function writers(): Promise<string[]> {
    roll = remembering(() => callRoll(repository));
    const called = await roll();
    return allWrite(called) ? called.assignees : [];
  }

  async function mayWrite(login: string, triagedAt?: string): Promise<boolean> {
    const called = await roll();
    if (!called.assignees.some((assignee) => sameName(assignee, login))) return false;
    if (allWrite(called)) return true;
    const onlyWritersTriage = called.teams?.every(({ writes, triages }) => writes || !triages);
    if (onlyWritersTriage && triagedAt && isRecent(triagedAt, options.clock)) return true;
    if (await isSaidToWrite(repository, login)) return true;
    if ((await pushers()).includes(login) || (await members()).includes(login)) return true;
    options.log.warn(`Nothing shows that ${login} may write to ${name}. If they may, name them in trusted.`);
    return false;
  }

  return { writers, mayWrite };
}
