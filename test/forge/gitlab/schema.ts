import {
  buildClientSchema,
  buildSchema,
  type GraphQLNamedType,
  type GraphQLSchema,
  getIntrospectionQuery,
  type IntrospectionQuery,
  isEnumType,
  isIntrospectionType,
  isObjectType,
  NoDeprecatedCustomRule,
  parse,
  specifiedRules,
  validate,
} from "graphql";
import { z } from "zod";
import { QUERY } from "../../../functions/adapters/forge/gitlab/comments.ts";
import type { GitlabApi } from "../../../functions/adapters/forge/gitlab/project.ts";
import { schema as standIn } from "../../support/gitlab-graphql.ts";

// Whether the rest of GitLab's schema keeps to the specification is not Goblin's concern.
const LENIENTLY = { assumeValid: true };

/** From SDL, or from the JSON of an introspection, with or without its `data` wrapper. */
export function schemaFrom(text: string): GraphQLSchema {
  if (!text.trimStart().startsWith("{")) return buildSchema(text, LENIENTLY);
  const json = JSON.parse(text);
  return buildClientSchema(json.data ?? json, LENIENTLY);
}

export async function introspect(api: GitlabApi): Promise<GraphQLSchema> {
  const reply = z.object({ data: z.custom<IntrospectionQuery>((data) => Boolean(data)) });
  const query = getIntrospectionQuery({ descriptions: false, inputValueDeprecation: true });
  return buildClientSchema((await api.graphql(reply, query, {})).data, LENIENTLY);
}

/** What is declared at each place in a type, such as `Issue.notes(first:)`. */
function* declarations(type: GraphQLNamedType): Generator<[place: string, declared: string]> {
  yield [type.name, type.constructor.name];
  if (isEnumType(type)) for (const { name } of type.getValues()) yield [`${type}.${name}`, "a value"];
  for (const field of isObjectType(type) ? Object.values(type.getFields()) : []) {
    yield [`${type}.${field.name}`, `${field.type}`];
    for (const { name, type: takes, defaultValue } of field.args) {
      const usual = defaultValue === undefined ? "" : ` = ${JSON.stringify(defaultValue)}`;
      yield [`${type}.${field.name}(${name}:)`, `${takes}${usual}`];
    }
  }
}

const declaredIn = (schema: GraphQLSchema) =>
  new Map(
    Object.values(schema.getTypeMap()).flatMap((type) => (isIntrospectionType(type) ? [] : [...declarations(type)])),
  );

/** What GitLab would refuse or has deprecated in Goblin's query, and all that the stand-in declares otherwise. */
export function disagreements(gitlab: GraphQLSchema): string[] {
  const faults = validate(gitlab, parse(QUERY), [...specifiedRules, NoDeprecatedCustomRule]);
  const theirs = declaredIn(gitlab);
  return [
    ...faults.map(({ message }) => `The query: ${message}`),
    ...[...declaredIn(standIn)]
      .filter(([place, ours]) => theirs.get(place) !== ours)
      .map(([place, ours]) => `${place} is ${ours} in the stand-in, and ${theirs.get(place) ?? "missing"} in GitLab.`),
  ];
}
