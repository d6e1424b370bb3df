import * as z from "zod";
import { type Locked, Members, membersOf, tomlPackages } from "./locked.ts";

const Crate = z.object({ name: z.string(), version: z.string(), source: z.string().default("") });

export function* readCargoLock(text: string): Generator<Locked> {
  for (const { name, version, source } of tomlPackages(text, Crate)) {
    if (/^(?:registry|sparse)\+.*crates\.io/.test(source)) yield { name, version, anchor: `name = "${name}"` };
  }
}

/** The `go` line is a minimum and not what builds the project, so the standard library is not reported. */
export function readGoMod(text: string): Locked[] {
  const required: Locked[] = [];
  const replaced = new Map<string, Locked>();
  let block: string | undefined;
  for (const line of text.split("\n")) {
    const anchor = (line.split("//", 1)[0] ?? "").trim();
    const words: string[] = anchor.match(/[()]|[^\s"()]+/g) ?? [];
    if (words.at(-1) === "(" || words.at(-1) === ")") {
      block = words.at(-1) === "(" ? words[0] : undefined;
      continue;
    }
    const directive = block ?? words.shift();
    const arrow = words.indexOf("=>");
    const [name, version = ""] = words.slice(arrow + 1);
    if (name && directive === "require") required.push({ name, version, anchor });
    if (name && directive === "replace") replaced.set(words.slice(0, arrow).join(" "), { name, version, anchor });
  }
  return required
    .map((need) => replaced.get(`${need.name} ${need.version}`) ?? replaced.get(need.name) ?? need)
    .filter(({ version }) => version.startsWith("v"))
    .map(({ name, version, anchor }) => ({ name, version: version.slice(1), anchor }));
}

export function* readGemfileLock(text: string): Generator<Locked> {
  for (const section of text.split(/\n(?=\S)/)) {
    if (!/^GEM\s/.test(section)) continue;
    // Six spaces would be a gem's own requirements. What follows a dash is the platform.
    for (const [line, name = "", version = ""] of section.matchAll(/^ {4}(\S+) \((\d[^)\s-]*)(?:-[^)\s]*)?\)/gm)) {
      yield { name, version, anchor: line.trim() };
    }
  }
}

const ComposerPackage = z.object({
  name: z.string(),
  version: z.string(),
  dist: z.object({ type: z.string() }).nullish(),
});
const ComposerLock = z.object({ packages: Members.nonoptional(), "packages-dev": Members });

export function* readComposerLock(text: string): Generator<Locked> {
  const lock = ComposerLock.parse(JSON.parse(text));
  for (const dev of [false, true]) {
    for (const [, { name, version, dist }] of membersOf(lock[dev ? "packages-dev" : "packages"], ComposerPackage)) {
      if (!dist || dist.type === "path" || /^dev-|-dev$/.test(version)) continue;
      yield { name, version: version.replace(/^v/, ""), dev, anchor: `"name": "${name}"` };
    }
  }
}
