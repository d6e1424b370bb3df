import * as z from "zod";
import type { Inbox } from "../../adapters/sandbox/sandbox.ts";
import { clip, oneLine, plural } from "../../base/text.ts";
import { writeEvidence } from "../../engine/evidence.ts";
import type { RunInfo, Services } from "../../engine/step.ts";
import { type Conclusion, conclusionSchema } from "../../issues/conclusion.ts";
import {
  attachmentFolder,
  attemptName,
  keepAttachments,
  readReportFiles,
  readResult,
  teardownWarnings,
} from "../../jobs/files.ts";
import { attemptSchema } from "../../jobs/job.ts";
import { judge } from "../../jobs/judge.ts";
import { categoryOf } from "./job.ts";
import { scriptSettings } from "./settings.ts";
import { offerResult } from "./sharing.ts";

/** A script's own JSON is kept in the evidence up to this many characters. */
const MAX_OWN_DATA = 1_000_000;

/** One running of a step's script. */
export const scriptAttemptSchema = attemptSchema.extend({
  commit: z.string().optional(),
  pr: z.number().optional(),
  scenariosCommit: z.string().optional(),
  /** Other actions that wanted the same formula when the job began. */
  waiting: z.array(z.number()).optional(),
  conclusion: conclusionSchema.optional(),
});
export type ScriptAttempt = z.infer<typeof scriptAttemptSchema>;

/** Judges what a job left, and keeps it as evidence. Safe to repeat. */
export async function recordAttempt(
  context: RunInfo & Services,
  attempt: ScriptAttempt,
  inbox: Inbox,
): Promise<Conclusion> {
  const { redactor, store, log } = context;
  const settings = scriptSettings.parse(context.step.with);
  const category = categoryOf(context.formula, settings);
  const hidden = settings.scenarios_repo !== undefined;
  const redact = (text: string): string => redactor.redact(text);

  const result = await readResult(inbox);
  const { files, lost } = await readReportFiles(inbox, result);
  result.leftOut.report += lost;
  const secondFiles = context.action && (await readReportFiles(inbox, result, "second-report")).files;
  const { verdict, checks, own, ...judged } = judge({ result, files, secondFiles, settings, category, redact });
  const folder = attachmentFolder(context, category, attempt);
  const attachments = await keepAttachments(context, { inbox, result, folder });

  const notes = teardownWarnings(result);
  const { artifact: leftOut } = result.leftOut;
  if (leftOut > 0) notes.push(`Over the limit, and not kept: ${plural(leftOut, "artifact")}.`);
  for (const note of notes) log.warn(note);
  const last = result.commands.findLast((command) => command.name !== "teardown");
  const lastLine = hidden || verdict !== "error" ? undefined : last?.lastLines.split("\n").at(-1);
  const said = lastLine ? [`Its last line: ${clip(oneLine(redact(lastLine)), 200)}`] : [];
  const summary = [judged.summary, ...notes, ...said].join(" ");
  const evidence = await writeEvidence(context, {
    category,
    verdict,
    summary,
    checks,
    commit: attempt.commit ?? null,
    attempt: attemptName(attempt),
    data: {
      ...(hidden && { hidden }),
      pr: attempt.pr,
      scenariosCommit: attempt.scenariosCommit,
      vars: context.formula.values,
      exitCodes: Object.fromEntries(result.commands.map((command) => [command.name, command.code])),
      attachments,
      report: hidden || JSON.stringify(own ?? null).length > MAX_OWN_DATA ? undefined : own,
    },
  });
  if (verdict !== "passed" && attachments[0]) log.warn(`The script's log: ${store.locate(attachments[0])}`);
  const plain = [judged.plain ?? judged.summary, ...notes].join(" ");
  if (verdict !== "error")
    await offerResult(context, attempt, { evidence, plain, filesReadFocus: result.found !== false });
  return { verdict, reason: summary, basis: plain === summary ? [] : ["internal"], plain, evidence };
}
