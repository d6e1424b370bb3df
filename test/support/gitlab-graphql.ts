import { buildSchema, graphqlSync } from "graphql";
import { iso } from "./gitlab-route.ts";
import type { Instance, Note, Project, Thread, User } from "./gitlab-state.ts";

// The part of GitLab's schema that Goblin asks for, as GitLab declares it. CONTRIBUTING.md says how to compare them.
export const schema = buildSchema(`
  scalar Time
  scalar NoteID
  enum IssueSort { CREATED_ASC created_desc }
  enum NotesFilterType { ALL_NOTES ONLY_COMMENTS ONLY_ACTIVITY }
  type PageInfo { hasNextPage: Boolean! endCursor: String }
  type UserCore { username: String! }
  type Note {
    id: NoteID! body: String! system: Boolean! internal: Boolean imported: Boolean
    createdAt: Time! updatedAt: Time! author: UserCore
  }
  type NoteConnection { pageInfo: PageInfo! nodes: [Note] }
  type Issue { iid: String! notes(filter: NotesFilterType = ALL_NOTES, first: Int, after: String): NoteConnection! }
  type IssueConnection { pageInfo: PageInfo! nodes: [Issue] }
  type Project { issues(updatedAfter: Time, sort: IssueSort = created_desc, first: Int, after: String): IssueConnection }
  type Query { project(fullPath: ID!): Project }
`);

type Arguments = { first?: number; after?: string; filter?: string; sort?: string; updatedAfter?: string };

function connection<T>(items: T[], { first = 100, after }: Arguments, toNode: (item: T) => object) {
  const start = after ? Number(atob(after)) : 0;
  const end = start + Math.min(first, 100);
  const pageInfo = { hasNextPage: end < items.length, endCursor: btoa(`${end}`) };
  return { pageInfo, nodes: items.slice(start, end).map(toNode) };
}

function noteNode({ id, body, author, created, system = false, internal = false, imported = false }: Note) {
  const time = iso(created).replace(/\.\d+/, "");
  const fields = { body, system, internal, imported, createdAt: time, updatedAt: time };
  return { ...fields, id: `gid://gitlab/Note/${id}`, author: { username: author.login } };
}

export function answerGraphql(gitlab: Instance, user: User, { query, variables }: ReturnType<typeof JSON.parse>) {
  let notesGiven = 0;
  const issueNode = (project: Project, issue: Thread) => ({
    iid: `${issue.iid}`,
    notes(asked: Arguments) {
      const unwanted = (note: Note) => asked.filter === (note.system ? "ONLY_COMMENTS" : "ONLY_ACTIVITY");
      const wanted = gitlab.visibleNotes(project, issue, user).filter((note) => !unwanted(note));
      const page = connection(wanted, asked, noteNode);
      notesGiven += page.nodes.length;
      if (notesGiven > (project.notesInTime ?? Number.POSITIVE_INFINITY)) throw new Error("Timeout on Issue.notes");
      return page;
    },
  });
  const projectNode = (project: Project) => ({
    issues(asked: Arguments) {
      const from = asked.updatedAfter ? Date.parse(asked.updatedAfter) : 0;
      const found = gitlab.visibleIssues(project, user).filter(({ updated }) => updated >= from);
      if (asked.sort === "created_desc") found.reverse();
      return connection(found, asked, (issue) => issueNode(project, issue));
    },
  });
  const project = ({ fullPath }: { fullPath: string }) => {
    const found = gitlab.projects.find((one) => one.path === fullPath && gitlab.canSee(one, user));
    return found && projectNode(found);
  };
  return graphqlSync({ schema, source: query, variableValues: variables, rootValue: { project } });
}
