import { type Asked, account, iso, needRole, paged, type Route, required } from "./gitlab-route.ts";
import { must, type Project, Refusal, ROLE } from "./gitlab-state.ts";

function projectReply({ gitlab, user }: Asked, project: Project) {
  const access = (level = 0) => (level > 0 ? { access_level: level } : null);
  const inherited = Math.max(0, ...gitlab.groupsOf(project).map(({ members }) => members.get(user) ?? 0));
  return {
    id: project.id,
    path_with_namespace: project.path,
    web_url: `${gitlab.url}/${project.path}`,
    visibility: project.visibility,
    repository_access_level: project.codeForMembers ? "private" : "enabled",
    archived: project.archived ?? false,
    empty_repo: !project.gitDir,
    default_branch: "main",
    issues_enabled: !project.issuesOff,
    ...(project.forked && { forked_from_project: { id: 1 } }),
    permissions: { project_access: access(project.members.get(user)), group_access: access(inherited) },
  };
}

export const projectRoutes: Route[] = [
  { at: "GET ", gives: "ProjectSchema", answer: (asked) => projectReply(asked, asked.project) },
  {
    at: "GET /personal_access_tokens/self",
    global: true,
    gives: "PersonalAccessTokenSchema",
    answer: ({ user, scopes }) => ({ id: 1, user_id: user.id, scopes, active: true, created_at: iso(0) }),
  },
  {
    at: "GET /groups/:path/projects",
    global: true,
    takes: "AllGroupProjectsOptions",
    gives: "ProjectSchema",
    answer(asked) {
      const { gitlab, params, parts, user } = asked;
      const group = must(gitlab.groups.get(parts[0]), "Group");
      const isBelow = ({ path }: Project) =>
        path.startsWith(`${group.path}/`) &&
        (params.include_subgroups === "true" || !path.includes("/", group.path.length + 1));
      const isShared = ({ invited }: Project) => params.with_shared !== "false" && invited.has(group);
      const found = gitlab.projects.filter((one) => (isBelow(one) || isShared(one)) && gitlab.canSee(one, user));
      return paged(asked, found).map((project) => projectReply(asked, project));
    },
  },
  {
    at: "GET /members/all",
    gives: "MemberSchema",
    answer: (asked) =>
      paged(asked, [...asked.gitlab.members(asked.project)]).map(([user, access_level]) => ({
        ...account(user),
        access_level,
      })),
  },
  {
    at: "GET /labels",
    takes: "AllLabelsOptions",
    gives: "LabelSchema",
    answer(asked) {
      const { gitlab, project, params } = asked;
      return paged(asked, params.include_ancestor_groups === "false" ? project.labels : gitlab.labels(project));
    },
  },
  {
    at: "POST /labels",
    takes: "NewLabel",
    gives: "LabelSchema",
    answer(asked) {
      const { gitlab, project, params } = asked;
      needRole(asked, ROLE.planner);
      required(asked, "name", "color");
      if (gitlab.labels(project).some(({ name }) => name === params.name))
        throw new Refusal(409, "Label already exists");
      return gitlab.label(project, params.name);
    },
  },
  {
    at: "GET /jobs",
    takes: "AllJobsOptions",
    gives: "JobSchema",
    answer(asked) {
      if (asked.project.ciOff) throw new Refusal(403, "403 Forbidden");
      const jobs = asked.project.jobs.map((status, id) => ({ id, status }));
      const wanted = jobs.filter(({ status }) => (asked.params.scope ?? status) === status);
      return paged(asked, wanted, { counted: false });
    },
  },
];
