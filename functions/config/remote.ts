import { FORGES } from "./values.ts";

export interface Remote {
  /** The web address that the remote suggests. It never holds a credential. */
  origin: string;
  /** What follows the host, without `.git`. */
  path: string[];
  overSsh: boolean;
}

/** The public sites also take SSH on port 443, under these names. */
const SSH_HOSTS = /^(?:ssh\.(?=github\.com$)|altssh\.(?=gitlab\.com$)|www\.(?=(?:github|gitlab)\.com$))/;

/** Undefined for a remote that is a folder, or that cannot be read. */
export function parseRemote(address: string): Remote | undefined {
  const text = address.trim();
  // git's short form, user@host:path. One letter before the colon is a Windows drive.
  const [, host, rest] = (!text.includes("://") && /^(?:[^/]*@)?([\w.-]{2,}):(.+)$/.exec(text)) || [];
  // A password may hold characters that would end the host of a URL.
  const full = host ? `ssh://${host}/${rest}` : text.replace(/:\/\/.*@/, "://");
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url?.hostname || !/^(?:https?|ssh|git|git\+ssh):$/.test(url.protocol)) return undefined;
  const overSsh = !url.protocol.startsWith("http");
  const hostname = url.hostname.toLowerCase().replace(SSH_HOSTS, "");
  const origin = overSsh ? `https://${hostname}` : `${url.protocol}//${hostname}${url.port && `:${url.port}`}`;
  const path = url.pathname
    .replace(/\.git\/*$/, "")
    .split("/")
    .filter(Boolean);
  return path.length < 2 ? undefined : { origin, path, overSsh };
}

/** By its public site, or else by a word in its host's name. */
export function guessForge(url: string): { forge: string; isGuess: boolean } {
  const { hostname } = new URL(url);
  const known = [...FORGES].find(([, kind]) => kind.url === `https://${hostname}`);
  if (known) return { forge: known[0], isGuess: false };
  return { forge: ["gitlab", "github", "forgejo"].find((name) => hostname.includes(name)) ?? "gitea", isGuess: true };
}

/** On GitLab a long path is one of nested groups. Elsewhere it is that of a forge in a subfolder of its site. */
export function locateRepo(
  { origin, path }: Remote,
  { forge, url }: { forge: string; url: string | undefined },
): { url: string; repo: string } {
  const depth = FORGES.get(forge)?.nests ? 0 : path.length - 2;
  const given = url === undefined ? [] : new URL(url).pathname.split("/").filter(Boolean);
  const folders = given.length > 0 && given.every((part, index) => part === path[index]) ? given.length : depth;
  return { url: url ?? [origin, ...path.slice(0, folders)].join("/"), repo: path.slice(folders).join("/") };
}
