import { plural } from "../base/text.ts";
import { type InitFlags, init } from "../features/operate/init.ts";
import { shellWord } from "../host/site.ts";
import { progressLog } from "./progress.ts";
import { printJson } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { page } from "./view.ts";

export async function initCommand(flags: InitFlags & { json?: boolean }, terminal: Terminal): Promise<number> {
  const { env, cwd, stdout } = terminal;
  const log = progressLog(terminal);
  const written = await init({ ...flags, env, cwd, log }).finally(() => log.stop());
  if (flags.json) {
    printJson(written, terminal);
    return 0;
  }
  const { file, forge, projects, leftOut } = written;
  const [first] = projects;
  const what =
    projects.length === 1 ? (first?.repo ?? first?.name) : plural(projects.length, "repository", "repositories");
  const config = flags.config === undefined ? "" : ` --config ${shellWord(flags.config)}`;
  const unset = [forge?.token, "ANTHROPIC_API_KEY"].filter((name) => name && !env[name]?.trim());
  const steps = [
    ...(unset.length > 0 ? [`Export ${unset.join(" and ")}.`] : []),
    `Check the set-up: goblin doctor${config}`,
    `See what it would file: goblin start${projects.length > 1 ? ` --project ${first?.name}` : ""}${config}`,
    `Remove dry_run from ${file} to let it file.`,
  ];
  const omitted =
    leftOut.length > 0
      ? ` ${leftOut.length} more ${leftOut.length === 1 ? "is" : "are"} left out: the end of the file says why.`
      : "";
  stdout.write(
    page(
      `Wrote ${file} for ${what}${forge ? ` on ${forge.url}` : ""}.${omitted}`,
      steps.map((step, index) => `${index + 1}. ${step}`).join("\n"),
    ),
  );
  return 0;
}
