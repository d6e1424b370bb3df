import { mkdir, open, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { DEFAULT_STATE_FOLDER } from "../host/local/clients.ts";
import { invalidSettingsPage, report } from "../host/report.ts";
import type { ProjectFlags } from "./flags.ts";
import { progressLog } from "./progress.ts";
import { warnOfFaults } from "./score.ts";
import type { Terminal } from "./terminal.ts";
import { paragraph } from "./terminal.ts";
import { cell, describeTroubles, page } from "./view.ts";

const OWNER_ONLY = 0o600;

export interface ReportFlags extends ProjectFlags {
  out?: string | undefined;
  offline?: boolean | undefined;
}

/** Refuses a file that is no page. A slip such as `--out goblin.toml` must not cost the file. */
async function hasEarlierPage(file: string): Promise<boolean> {
  const existing = await stat(file).catch(() => undefined);
  if (existing?.isFile() && existing.size > 0 && !/\.html?$/i.test(file)) {
    throw new InputError(`${file} exists and would be lost. Give --out a name that ends in .html.`);
  }
  return existing?.isFile() === true;
}

/** It quotes private issues, so only its owner may read it. An earlier page may have been open to all. */
async function writePage(file: string, html: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    const handle = await open(file, "w", OWNER_ONLY);
    try {
      // `--out` may name a device or a pipe.
      if ((await handle.stat()).isFile()) await handle.chmod(OWNER_ONLY);
      await handle.writeFile(html);
    } finally {
      await handle.close();
    }
  } catch (error) {
    throw new InputError(
      `The page cannot be written to ${file} (${messageOf(error)}). Choose another place with --out.`,
    );
  }
}

export async function reportCommand(flags: ReportFlags, terminal: Terminal): Promise<number> {
  const { env, cwd, stdout, stderr } = terminal;
  const file = resolve(cwd, flags.out ?? join(flags.state ?? DEFAULT_STATE_FOLDER, "report.html"));
  // Yesterday's page must not go on saying that all is well.
  const refusal = (await hasEarlierPage(file)) && invalidSettingsPage({ ...flags, env, cwd });
  if (refusal) await writePage(file, refusal);
  const log = progressLog(terminal);
  const { html, publish, ...gist } = await report({ ...flags, env, cwd, log }).finally(() => log.stop());
  const published = flags.out === undefined ? await publish?.(html) : undefined;
  if (!published) await writePage(file, html);
  if (gist.hasSensitive) stderr.write("warning: The page holds sensitive findings. Do not publish it.\n");
  const summary = { schemaVersion: 1, file, ...published, bytes: Buffer.byteLength(html), ...gist };
  const link = published && `Anyone with this link can read it for ${published.linkMinutes} minutes:\n${published.url}`;
  const news = page(
    paragraph(cell(gist.headline, 600), stdout),
    describeTroubles(gist.troubles, terminal),
    [`Wrote ${summary.file}`, link].filter(Boolean).join("\n"),
  );
  stdout.write(flags.json ? `${JSON.stringify(summary)}\n` : news);
  return warnOfFaults(gist.projects, terminal);
}
