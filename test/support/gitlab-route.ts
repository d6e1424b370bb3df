import { type Instance, type Project, Refusal, type User } from "./gitlab-state.ts";

export interface Asked {
  gitlab: Instance;
  project: Project;
  user: User;
  scopes: string[];
  /** The path's variable parts, decoded. */
  parts: string[];
  /** The query and the body together, as GitLab reads them. */
  params: ReturnType<typeof JSON.parse>;
  url: URL;
  headers: Record<string, unknown>;
  replyHeaders: Record<string, string>;
}

export interface Route {
  /** `GET /issues/:iid`. Under `/projects/:id` unless it is `global`. */
  at: string;
  global?: boolean;
  /** The names of Gitbeaker's types for its parameters and its reply. See test/forge/gitlab/published-types.ts. */
  takes?: string;
  gives?: string;
  answer(asked: Asked): unknown;
}

const MAX_COUNTED = 10_000;

export const iso = (time: number) => new Date(time).toISOString();
export const account = ({ id, login, blocked }: User) => ({
  id,
  username: login,
  state: blocked ? "blocked" : "active",
});

export function needRole({ gitlab, project, user }: Asked, role: number) {
  if (project.archived || gitlab.role(project, user) < role) throw new Refusal(403, "403 Forbidden");
}

export function required({ params }: Asked, ...names: string[]) {
  const missing = names.filter((name) => !params[name]);
  if (missing.length > 0) throw new Refusal(400, { error: missing.map((name) => `${name} is missing`).join(", ") });
}

export function link({ url }: Asked, changes: Record<string, string | number>, rel: string) {
  const target = new URL(url);
  for (const [name, value] of Object.entries(changes)) target.searchParams.set(name, `${value}`);
  return `<${target}>; rel="${rel}"`;
}

export const pageSize = ({ params }: Asked) => Math.min(Number(params.per_page ?? 20), 100);

/** One page. Past 10,000 items, and for lists that are never counted, there is no total and no last page. */
export function paged<T>(asked: Asked, items: T[], { counted = true } = {}) {
  const [page, size] = [Number(asked.params.page ?? 1), pageSize(asked)];
  const more = page * size < items.length;
  const links = [link(asked, { page: 1, per_page: size }, "first")];
  if (more) links.unshift(link(asked, { page: page + 1, per_page: size }, "next"));
  if (counted && items.length <= MAX_COUNTED) {
    const pages = Math.max(1, Math.ceil(items.length / size));
    Object.assign(asked.replyHeaders, { "x-total": `${items.length}`, "x-total-pages": `${pages}` });
    links.push(link(asked, { page: pages, per_page: size }, "last"));
  }
  const position = { "x-page": `${page}`, "x-per-page": `${size}`, "x-next-page": more ? `${page + 1}` : "" };
  Object.assign(asked.replyHeaders, position, { link: links.join(", ") });
  return items.slice((page - 1) * size, page * size);
}

/** Newest first unless asked otherwise. */
export const sorted = <T>({ params }: Asked, oldestFirst: T[]) =>
  params.sort === "asc" ? oldestFirst : oldestFirst.toReversed();
