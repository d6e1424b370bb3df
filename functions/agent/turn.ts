import { exactDollars } from "../base/money.ts";
import { addUsage, NO_USAGE, type Usage } from "../run/result.ts";
import type { Reservation, Spending } from "../run/step.ts";
import { Budget } from "./budget.ts";
import type { Conversation, ForcedBy } from "./conversation.ts";
import type { AgentOptions, Failure } from "./options.ts";
import { assumedUsage, LostReplyError, type Reply } from "./reply.ts";
import { requestFor, type Turn } from "./request.ts";

/**
 * An answer may reserve all that the run has left, so counting one that a passing 502 lost would end the run. This many
 * count against the daily caps alone.
 */
const MAX_EXCUSED_REPLIES = 2;

export interface TakenTurn {
  reply: Reply;
  mayCallTools: boolean;
  forcedBy: ForcedBy | undefined;
}

interface PlannedTurn extends Turn {
  forcedBy: ForcedBy | undefined;
  reservation: Reservation;
  mostUsd: number;
}

/** Holds money against the daily caps, where there are any. */
export async function reserve(usd: number, spending: Spending | undefined): ReturnType<Spending["reserve"]> {
  return spending && usd > 0 ? spending.reserve(usd) : { settle: async () => {} };
}

/** Makes the next request that the limits allow and counts it. The caller decides whether the reply is kept. */
export async function takeTurn(conversation: Conversation, options: AgentOptions): Promise<TakenTurn | Failure> {
  const { model, signal } = options;
  const turn = await planTurn(conversation, options);
  if ("status" in turn) return turn;
  let usage: Usage = NO_USAGE;
  try {
    const reply = await model.send(requestFor(conversation, model, turn), signal, () => {
      usage = assumedUsage(turn.mostUsd, model.price);
    });
    usage = addUsage(usage, reply.usage);
    conversation.turns += 1;
    conversation.usage = addUsage(conversation.usage, usage);
    return { reply, mayCallTools: turn.mayCallTools, forcedBy: turn.forcedBy };
  } catch (error) {
    const { excused = 0 } = conversation;
    if (error instanceof LostReplyError && excused < MAX_EXCUSED_REPLIES) conversation.excused = excused + 1;
    else conversation.usage = addUsage(conversation.usage, usage);
    throw error;
  } finally {
    await turn.reservation.settle(usage.costUsd ?? 0);
  }
}

async function planTurn(conversation: Conversation, options: AgentOptions): Promise<PlannedTurn | Failure> {
  const { limits, spending } = options;
  const budget = new Budget(conversation, options);
  let forcedBy: ForcedBy | undefined;
  if (options.tools.length > 0) {
    if (callsMade(conversation) >= limits.toolCalls) forcedBy = "tool_calls";
    else if (conversation.turns + 1 >= limits.turns) forcedBy = "turns";
    else if (!budget.holdsTurn) forcedBy = "window";
    else {
      const reservation = budget.affordsTurn ? await reserve(budget.turnAndAnswerUsd, spending) : undefined;
      if (reservation && "settle" in reservation) {
        const maxTokens = budget.replyTokens;
        const mostUsd = budget.requestUsd(maxTokens);
        return { maxTokens, mayCallTools: true, forced: false, forcedBy, reservation, mostUsd };
      }
      forcedBy = "budget";
    }
  }
  const maxTokens = budget.answerTokens;
  if (maxTokens === undefined) {
    const spent = exactDollars(conversation.usage.costUsd ?? 0);
    const cap = exactDollars(limits.usd ?? 0);
    return overBudget(`The spending cap of ${cap} leaves too little for an answer (${spent} is spent).`);
  }
  const mostUsd = budget.requestUsd(maxTokens);
  const reservation = await reserve(mostUsd, spending);
  if ("refused" in reservation) return overBudget(reservation.refused);
  return { maxTokens, mayCallTools: false, forced: forcedBy !== undefined, forcedBy, reservation, mostUsd };
}

function overBudget(message: string): Failure {
  return { status: "failed", reason: "budget", message };
}

/** Calls of unknown tools and calls with bad input count too. */
export function callsMade(conversation: Conversation): number {
  return conversation.trail.filter((entry) => !entry.overBudget).length;
}
