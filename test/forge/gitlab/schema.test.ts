import { introspectionFromSchema, printSchema } from "graphql";
import { expect, it, onTestFinished } from "vitest";
import { gitlabApi } from "../../../functions/adapters/forge/gitlab/project.ts";
import { silentLog } from "../../../functions/base/log.ts";
import { fakeClock } from "../../support/clock.ts";
import { startGitlab } from "../../support/gitlab.ts";
import { schema } from "../../support/gitlab-graphql.ts";
import { disagreements, introspect, schemaFrom } from "./schema.ts";

// These test the check. GitLab's own schema is given to it by live.ts and check-schema.ts.

it("reads a schema from a server, from SDL and from JSON", async () => {
  const { url, bot, stop } = await startGitlab();
  onTestFinished(stop);
  const served = await introspect(gitlabApi({ url, token: bot.token, clock: fakeClock(), log: silentLog }));
  const data = introspectionFromSchema(schema);
  const files = [`${printSchema(schema)} type More { id: ID }`, JSON.stringify(data), JSON.stringify({ data })];
  expect([served, ...files.map(schemaFrom)].map(disagreements)).toEqual([[], [], [], []]);
});

it.each([
  ["imported: Boolean", "", [/^The query: .*"imported"/, /^Note.imported is Boolean .* missing in GitLab/]],
  ["filter: NotesFilterType = ALL_NOTES", "", [/^The query: .*"filter"/, /^Issue.notes\(filter:\) .* missing/]],
  ["fullPath: ID!", "fullPath: ID!, within: ID!", [/^The query: .*"within".* required/]],
  ["iid: String!", "iid: String! @deprecated", [/^The query: .*Issue.iid is deprecated/]],
  ["body: String!", "body: String", [/^Note.body is String! in the stand-in, and String in GitLab/]],
  ["nodes: [Note]", "nodes: [Note!]", [/^NoteConnection.nodes is \[Note\] .* \[Note!\]/]],
  ["fullPath: ID!", "fullPath: ID", [/^Query.project\(fullPath:\) is ID! .* ID in/]],
  ["= ALL_NOTES", "= ONLY_COMMENTS", [/^Issue.notes\(filter:\) .*"ALL_NOTES".*"ONLY_COMMENTS"/]],
  ["ONLY_ACTIVITY", "", [/^NotesFilterType.ONLY_ACTIVITY .* missing/]],
  ["scalar NoteID", "enum NoteID { ONE }", [/^NoteID is GraphQLScalarType .* GraphQLEnumType/]],
])("notices a GitLab where `%s` is `%s`", (ours, theirs, expected) => {
  const found = disagreements(schemaFrom(printSchema(schema).replace(ours, theirs)));
  expect(found).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
