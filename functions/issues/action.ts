import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { readFrontMatter } from "../base/front-matter.ts";
import { shortHash } from "../base/hash.ts";
import { firstFault } from "../base/schema.ts";
import { oneLine, withUnixLineEnds } from "../base/text.ts";
import type { Basis } from "./disclosure.ts";
import type { Entry, History, Prediction } from "./history.ts";

/** What an `action` issue asks for. Nothing in it has been checked against the project yet. */
export interface Request {
  formula: string;
  vars: Record<string, string>;
  /** From the title. It becomes the variable `focus` where the formula has one. */
  focus: string | undefined;
  prediction: number | undefined;
  /** From the front matter, where only a person writes it. Goblin keeps the model's in the marker. */
  expect: string | undefined;
}

const TITLE = /^action\s*:\s*test prediction\s*#(\d{1,9})(?:\s*(?:[—–:]|-{1,2})\s*([\w.-]+)\s*(.*))?/i;
const FRONT_MATTER = /^(?:---|```ya?ml)[ \t]*\n(?:---[ \t]*\n)?([\s\S]*?)^(?:---|\.\.\.|```)[ \t]*$/my;

const frontMatterSchema = z.object({
  formula: z.string().trim().optional(),
  vars: z
    .union([z.record(z.string(), z.string()), z.literal("").transform(() => ({}))], "write it as name: value lines")
    .optional(),
  prediction: z
    .string()
    .trim()
    .regex(/^(?:#?\d{1,9})?$/, "write the number of its issue")
    .optional(),
  expect: z.string().transform(oneLine).optional(),
});
type FrontMatter = z.infer<typeof frontMatterSchema>;

function frontMatterOf(body: string): FrontMatter | { fault: string } {
  const yaml = new RegExp(FRONT_MATTER).exec(withUnixLineEnds(body).trimStart())?.[1];
  // A body may also simply open with a rule.
  if (yaml === undefined || !/^[ \t]*["']?(?:formula|vars)["']?[ \t]*:/im.test(yaml)) return {};
  const document = readFrontMatter(`\n${yaml}`);
  if ("cause" in document) {
    return {
      fault: `Its front matter is not valid YAML (${document.cause}, at line ${document.line}). ${document.fix}.`,
    };
  }
  try {
    const parsed = frontMatterSchema.safeParse(document.toJS());
    return parsed.success ? parsed.data : { fault: `Its front matter is not valid (${firstFault(parsed.error)}).` };
  } catch (error) {
    return { fault: `Its front matter is not valid YAML (${messageOf(error)}).` };
  }
}

export function readRequest({ issue, marker }: Entry): Request | { fault: string } {
  const front = frontMatterOf(issue.body);
  if ("fault" in front) return front;
  const [, titled, formulaInTitle, focus] = TITLE.exec(oneLine(issue.title.replaceAll("\u200b", ""))) ?? [];
  const formula = front.formula || formulaInTitle;
  if (!formula) return { fault: "It names no formula. Open its body with YAML front matter that has `formula`." };
  const prediction = Number(front.prediction?.replace("#", "") || (marker?.prediction ?? titled));
  return {
    formula: formula.replace(/^formulas\/|\.toml$/g, ""),
    vars: front.vars ?? {},
    focus: (!front.formula && focus) || undefined,
    prediction: Number.isInteger(prediction) ? prediction : undefined,
    expect: front.expect || undefined,
  };
}

/** Changes when the action comes to name another prediction or another check. */
export function questionHash(action: Entry): string {
  const request = readRequest(action);
  return shortHash(JSON.stringify("fault" in request ? null : [request.prediction, request.expect]));
}

export interface Tested {
  prediction: Prediction;
  /** The check that fails if the prediction holds. */
  expect: string | undefined;
  namedBy: "person" | "model";
}

/** What an action tests. Only a trusted action can name a prediction. */
export function testedBy(action: Entry, history: History): Tested | undefined {
  const request = action.trusted ? readRequest(action) : undefined;
  if (!request || "fault" in request) return undefined;
  const prediction = history.predictions.find(({ issue }) => issue.number === request.prediction);
  if (!prediction) return undefined;
  if (request.expect) return { prediction, expect: request.expect, namedBy: "person" };
  // A person may have pointed one of Goblin's actions at another prediction.
  const own = action.marker?.prediction === request.prediction ? action.marker?.expect : undefined;
  return { prediction, expect: own ?? prediction.marker?.expect, namedBy: "model" };
}

/**
 * If an action or the issue that it names is confidential, so is all that its run finds. An action that is gone or out
 * of sight counts as confidential, where the tracker has such issues.
 */
export function basisOfAction(action: Entry | undefined, { entries }: History, canConceal = true): Basis[] {
  if (!action) return canConceal ? ["confidential"] : [];
  const request = readRequest(action);
  const named = "fault" in request || request.prediction === undefined ? undefined : entries.get(request.prediction);
  return action.issue.confidential || named?.issue.confidential ? ["confidential"] : [];
}
