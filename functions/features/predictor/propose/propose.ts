import * as z from "zod";
import { conversationSchema, isBegun, trailEntrySchema } from "../../../agent/conversation.ts";
import { askInStep, type Question, type Unanswered } from "../../../agent/in-step.ts";
import { DEADLINE_MARGIN } from "../../../agent/loop.ts";
import type { Model } from "../../../agent/model.ts";
import { reserve } from "../../../agent/turn.ts";
import { PermanentError } from "../../../base/errors.ts";
import { shortHash } from "../../../base/hash.ts";
import { exactDollars } from "../../../base/money.ts";
import { plural } from "../../../base/text.ts";
import { NO_USAGE, usageSchema } from "../../../engine/result.ts";
import type { StepContext } from "../../../engine/step.ts";
import { logAudience, mayDisclose } from "../../../issues/disclosure.ts";
import { type Finding, planSchema } from "../../../issues/findings/finding.ts";
import { OPS_PREFIX } from "../../../issues/findings/verified.ts";
import type { WithheldFinding } from "../../../issues/findings/withheld.ts";
import { knownPlaces } from "../check/secrecy.ts";
import { internalSources, type Sources, withoutInternal } from "../sources.ts";
import { survey } from "../survey/survey.ts";
import { briefing, privateBriefing } from "./briefing.ts";
import { handedInSchema, lockedTask, lockedTools } from "./private-sources.ts";
import { type Allowance, lessons, predictorTask, promptOf, situation } from "./prompt.ts";
import { formulaTool, onlyFoundPages, projectTools, type Research } from "./tools.ts";

const RULES_ANALYST = "rules";

/** A plan, and how it came about. */
const proposalSchema = z.object({
  plan: planSchema,
  analyst: z.string(),
  /** A hash. */
  prompt: z.string(),
  usage: usageSchema,
  /** The limit that made the model answer before it was ready. */
  forcedBy: z.string().optional(),
  urls: z.array(z.string()),
  trail: z.array(trailEntrySchema),
  /** So many of the first findings were written without sight of an internal source. Absent where nothing was kept apart. */
  publicFindings: z.number().optional(),
  isSummaryPublic: z.boolean().optional(),
});
export type Proposal = z.infer<typeof proposalSchema>;

type Survey = Awaited<ReturnType<typeof survey>>;

/** A rule's key names a kind of fault. A decision on one case must not stand for its other cases, nor the public ones. */
function privateKey({ key, citations }: Finding): string {
  const cases = citations.map(({ source, ref, quote }) =>
    source === "evidence" ? ref.split("/")[1] : `${ref} ${quote}`,
  );
  return `${key}-${shortHash([...new Set(cases)].sort().join("\n"), 6)}`;
}

/**
 * The survey, parted into what public sources show and the rest. A lead can mix words from several documents, so the
 * rules are run again without the internal ones.
 */
async function partedSurvey(context: StepContext, sources: Sources): Promise<{ open: Survey; internal: Survey }> {
  const all = await survey(context, sources);
  if (internalSources(sources).length === 0) return { open: all, internal: { documents: [], leads: [] } };
  const open = await survey(context, withoutInternal(sources));
  const placesOf = ({ citations }: Finding): string => citations.map(({ ref }) => ref).join("\n");
  const isOpen = (lead: Finding): boolean =>
    open.leads.some((it) => it.key === lead.key && placesOf(it) === placesOf(lead));
  return {
    // What only seems wrong for want of the internal sources is no lead.
    open: { ...open, leads: open.leads.filter(({ key }) => all.leads.some((lead) => lead.key === key)) },
    internal: {
      documents: all.documents.filter(({ ref }) => ref.startsWith(OPS_PREFIX) && !sources.isOpsPublic),
      leads: all.leads.filter((lead) => !isOpen(lead)).map((lead) => ({ ...lead, key: privateKey(lead) })),
    },
  };
}

async function leadsOf(context: StepContext, sources: Sources): Promise<{ leads: Finding[]; publicFindings?: number }> {
  if (!sources.history.isPublic) return survey(context, sources);
  const { open, internal } = await partedSurvey(context, sources);
  return { leads: [...open.leads, ...internal.leads], publicFindings: open.leads.length };
}

async function proposeByRules(context: StepContext, sources: Sources): Promise<Proposal> {
  const { leads, publicFindings } = await leadsOf(context, sources);
  const summary = `The rules found ${plural(leads.length, "lead")}. No model was asked.`;
  const plan = context.redactor.redactJson({ summary, findings: leads });
  const made = { analyst: RULES_ANALYST, prompt: shortHash(RULES_ANALYST), usage: NO_USAGE, urls: [], trail: [] };
  return { plan, ...made, publicFindings, isSummaryPublic: true };
}

interface ModelProposer extends Allowance {
  model: Model;
  research: Research;
  maxTurns: number;
  /** What it must leave for the second opinion. */
  reserveUsd: number;
  withheld: readonly WithheldFinding[];
}

type Material = Pick<Question<unknown>, "briefing" | "tools"> & { task?: string };

/** For a private repository, whose issues may rest on any source. */
async function wholeMaterial(context: StepContext, sources: Sources, proposer: ModelProposer): Promise<Material> {
  const { web, vulnerabilities } = proposer.research;
  const known = knownPlaces(proposer.withheld);
  return {
    briefing: await briefing(sources, { ...(await survey(context, sources)), known }),
    tools: [...projectTools(sources, vulnerabilities), ...onlyFoundPages(web)],
  };
}

async function lockedMaterial(context: StepContext, sources: Sources, proposer: ModelProposer): Promise<Material> {
  const { research, withheld } = proposer;
  const [open, parted] = [withoutInternal(sources), await partedSurvey(context, sources)];
  const known = knownPlaces(withheld);
  const toolsets = {
    open: projectTools(open, research.vulnerabilities),
    all: projectTools(sources, research.vulnerabilities),
    outward: onlyFoundPages(research.web),
  };
  const what = new Intl.ListFormat("en-GB").format(internalSources(sources));
  const shown = await briefing(open, { ...parted.open, known });
  if (what === "") return { briefing: shown, tools: [...toolsets.open, ...toolsets.outward] };
  const handedIn = context.checkpoint("handed-in", handedInSchema);
  const lock = { handedIn, what, briefing: async () => privateBriefing(sources, { ...parted.internal, withheld }) };
  return { briefing: shown, tools: lockedTools(toolsets, lock), task: lockedTask(what) };
}

async function proposeByModel(
  context: StepContext,
  sources: Sources,
  proposer: ModelProposer,
): Promise<Proposal | Unanswered> {
  const { model, formulas, maxTurns, maxToolCalls } = proposer;
  const system = promptOf(context.step);
  // A conversation keeps the terms that it began on, even if the repository's visibility changes in between.
  const handedIn = context.checkpoint("handed-in", handedInSchema);
  const hasBegun = await context.checkpoint("conversation", conversationSchema).load();
  if (sources.history.isPublic && !hasBegun) await handedIn.save({ findings: null });
  const isLocked = (await handedIn.load()) !== undefined;
  const material = await (isLocked ? lockedMaterial : wholeMaterial)(context, sources, proposer);
  const task = [
    `${situation(context, sources.main.commit)} ${predictorTask(proposer)}`,
    material.task,
    lessons(sources.history),
  ];
  const reply = await askInStep(
    { ...context, budgetUsd: context.budgetUsd - proposer.reserveUsd },
    {
      model,
      system,
      task: task.filter(Boolean).join("\n\n"),
      briefing: material.briefing,
      tools: [...material.tools, formulaTool(formulas)],
      // What it searches for can give away a weakness that it will go on to withhold.
      logsInputs: mayDisclose(["internal"], logAudience(sources.history.isPublic)),
      answer: planSchema,
      limits: { turns: maxTurns, toolCalls: maxToolCalls },
    },
  );
  if (reply.status === "skip" && proposer.reserveUsd > 0) {
    const reserved = exactDollars(proposer.reserveUsd);
    return { ...reply, reason: `${reply.reason} Another ${reserved} is set aside for the second opinion.` };
  }
  if (reply.status !== "answered") return reply;
  const { answer, usage, forcedBy, urls, trail } = reply;
  const first = (await handedIn.load())?.findings;
  return {
    plan: context.redactor.redactJson({ ...answer, findings: [...(first ?? []), ...answer.findings] }),
    ...(isLocked && {
      publicFindings: (first ?? answer.findings).length,
      isSummaryPublic: !first && knownPlaces(proposer.withheld).length === 0,
    }),
    analyst: model.id,
    prompt: shortHash(system),
    usage,
    forcedBy,
    urls,
    trail,
  };
}

/** The reserve is held against the daily caps too, or another run could use it up meanwhile. */
async function proposeWithReserve(
  context: StepContext,
  sources: Sources,
  proposer: ModelProposer,
): Promise<Proposal | Unanswered> {
  const held = await reserve(proposer.reserveUsd, context.spending);
  if ("refused" in held) {
    // As in the loop: a cap that allows nothing is working, and one that cuts an inquiry short has left it broken.
    const stored = await context.checkpoint("conversation", conversationSchema).load();
    if (stored && isBegun(stored)) throw new PermanentError(held.refused);
    return { status: "skip", reason: held.refused };
  }
  try {
    return await proposeByModel(context, sources, proposer);
  } finally {
    await held.settle(0);
  }
}

/** The run's plan, made once. With no proposer, the rules make it. */
export async function propose(
  context: StepContext,
  sources: Sources,
  proposer: ModelProposer | undefined,
): Promise<Proposal | Unanswered> {
  const saved = context.checkpoint("proposal", proposalSchema);
  const earlier = await saved.load();
  if (earlier) return earlier;
  const proposal = await (proposer ? proposeWithReserve(context, sources, proposer) : proposeByRules(context, sources));
  if (!("plan" in proposal)) return proposal;
  await saved.save(proposal);
  const isLate = context.deadline.getTime() - context.clock.now().getTime() < DEADLINE_MARGIN;
  return proposer && isLate && proposal.plan.findings.length > 0 ? { status: "again" } : proposal;
}
