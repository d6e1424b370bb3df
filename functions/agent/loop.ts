import { MINUTE, SECOND } from "../base/clock.ts";
import { PermanentError } from "../base/errors.ts";
import { isTooDeep, MAX_JSON_DEPTH } from "../base/schema.ts";
import { parseAnswer } from "./answer.ts";
import { pendingCalls, runCalls } from "./calls.ts";
import { unpricedError } from "./catalog.ts";
import type { Conversation } from "./conversation.ts";
import type { AgentOptions, AgentResult, Failure, LoopEnding, Tally } from "./options.ts";
import { LostReplyError, PromptTooLongError, textOf } from "./reply.ts";
import { makeRoom, openConversation, withInstruction } from "./request.ts";
import { readStop, SECOND_TRY, type TakenTurn, takeTurn } from "./turn.ts";

export type { AgentOptions, AgentResult, Progress } from "./options.ts";

/** No request or batch of tools is begun with less time left than a slow one takes. */
export const DEADLINE_MARGIN = 4 * MINUTE;
const LOST_REPLY_RETRIES = 2;
const LOST_REPLY_PAUSE = SECOND / 2;
/** A reply that is lost after this long has stalled, whether Goblin or a proxy gave up on it. */
const STALL_TIME = MINUTE;
const MAX_STALLS = 2;

/** The one model loop: asks, runs the tools asked for, and asks again, until there is an answer or a limit. */
export async function runAgent<Answer = undefined>(options: AgentOptions<Answer>): Promise<AgentResult<Answer>> {
  const { model, limits, log } = options;
  if (!model.price) {
    if (Number.isFinite(limits.usd)) throw unpricedError(model.id);
    log.warn(`No price is known for ${model.id}, so its cost is not counted.`, { model: model.id });
  }
  const conversation = await resume(options);
  const ending = await converse(conversation, options);
  return { ...tallyOf(conversation), ...ending };
}

async function resume(options: AgentOptions): Promise<Conversation> {
  const stored = await options.checkpoint?.load();
  if (stored?.model === options.model.id) return stored;
  const fresh = openConversation(options);
  if (!stored) return options.model.price ? fresh : { ...fresh, usage: { ...fresh.usage, costUsd: null } };
  options.log.warn(`The model changed from ${stored.model} to ${fresh.model}, so the conversation starts again.`);
  return { ...fresh, usage: stored.usage };
}

async function converse<Answer>(
  conversation: Conversation,
  options: AgentOptions<Answer>,
): Promise<LoopEnding<Answer>> {
  const { signal, checkpoint, deadline, clock } = options;
  // An invocation always moves on before it yields, or a short time limit would yield for ever.
  let moved = false;
  const isLate = (): boolean => !!deadline && deadline.getTime() - clock.now().getTime() < DEADLINE_MARGIN;
  const shouldYield = (): boolean => moved && !!checkpoint && isLate();
  /** The replies lost in a row. Each new attempt is planned and reserved like any other request. */
  let lost: LostReplyError[] = [];
  /** Why the last reply was dropped, while it is asked for once more. */
  let dropped: Failure | undefined;

  while (!conversation.final) {
    if (shouldYield()) return { status: "again" };
    if (signal.aborted) return { status: "failed", reason: "aborted", message: "Stopped before the model answered." };
    const { turns } = conversation;
    const began = clock.now().getTime();
    const isCalling = pendingCalls(conversation).length > 0;
    let failure: Failure | undefined;
    try {
      if (lost.length > 0) await clock.sleep(lost.length * LOST_REPLY_PAUSE, signal);
      if (isCalling) await runCalls(conversation, options);
      else ({ failure, dropped } = await ask(conversation, dropped, options));
      moved = true;
    } catch (error) {
      const isLost = error instanceof LostReplyError || (signal.aborted && !isCalling && isLate());
      if (isLost && clock.now().getTime() - began >= STALL_TIME) countStall(conversation, error);
      if (error instanceof LostReplyError && lost.length < LOST_REPLY_RETRIES && !isLate()) {
        options.log.warn(error.message);
        lost.push(error);
      } else if (!signal.aborted) throw error;
      continue;
    } finally {
      await record(conversation, options);
    }
    // The lost reply is the cause, and the cap only why it was not asked for again.
    if (failure && conversation.turns === turns && lost.length > 0) throw lost.at(-1);
    if (failure) return options.redactor.redactJson(failure);
    lost = [];
  }
  return answered(conversation.final, options);
}

/** Ends the step for good at the limit. A run that is started again begins a new count. */
function countStall(conversation: Conversation, error: unknown): void {
  conversation.stalls = (conversation.stalls ?? 0) + 1;
  if (conversation.stalls < MAX_STALLS || !(error instanceof LostReplyError)) return;
  delete conversation.stalls;
  throw new PermanentError(`The model stalled ${MAX_STALLS} times in a row. ${error.message} Try again later.`);
}

/** One request. With no `failure` the conversation goes on, and with `dropped` it does so by asking once more. */
async function ask(
  conversation: Conversation,
  dropped: Failure | undefined,
  options: AgentOptions,
): Promise<{ failure?: Failure | undefined; dropped?: Failure | undefined }> {
  const { model, log } = options;
  const shorten = (): boolean => {
    if (!makeRoom(conversation)) return false;
    log.warn(`The conversation is more than ${model.id} can hold, so it answers without the newest of what it read.`);
    return true;
  };
  let turn: TakenTurn | Failure;
  try {
    turn = await takeTurn(conversation, options);
  } catch (error) {
    if (error instanceof PromptTooLongError && shorten()) return { dropped };
    throw error;
  }
  // The dropped reply is the cause, and the cap only why it was not asked for again.
  if ("status" in turn) return { failure: dropped ?? turn };
  delete conversation.stalls;

  const failure = keep(turn, conversation, options);
  if (!failure) return {};
  const { stop_reason } = turn.reply;
  if (stop_reason === "model_context_window_exceeded" && shorten()) return { dropped };
  const instruction = SECOND_TRY.get(stop_reason);
  if (!instruction || dropped) return { failure };
  log.warn(`${failure.message} Asking once more.`);
  conversation.messages = withInstruction(conversation.messages, instruction, model);
  return { dropped: failure };
}

/** An unusable reply is paid for and counted but not kept, so that a run started again asks again. */
function keep(turn: TakenTurn, conversation: Conversation, options: AgentOptions): Failure | undefined {
  const stop = readStop(turn);
  if (typeof stop === "object") return stop;
  const { content, usage } = turn.reply;
  if (isTooDeep(content)) {
    const message = `The model's reply is nested more than ${MAX_JSON_DEPTH} levels deep.`;
    return { status: "failed", reason: "error", message };
  }
  if (stop === "continue") {
    // The API writes empty text blocks at times, yet refuses to take them back.
    const kept = content.filter((block) => block.type !== "text" || block.text !== "");
    conversation.messages.push({ role: "assistant", content: kept });
    if (usage.inputTokens > 0) {
      conversation.counted = { tokens: usage.inputTokens + usage.outputTokens, messages: conversation.messages.length };
    }
    return undefined;
  }
  const final = { text: textOf(content), ...(turn.forcedBy && { forcedBy: turn.forcedBy }) };
  const ending = answered(final, options);
  if (ending.status === "failed") return ending;
  conversation.final = final;
  return undefined;
}

function answered<Answer>(
  final: NonNullable<Conversation["final"]>,
  options: AgentOptions<Answer>,
): LoopEnding<Answer> {
  // With no schema, `Answer` is undefined.
  const parsed = options.answer ? parseAnswer(final.text, options.answer) : { answer: undefined as Answer };
  return "fault" in parsed
    ? { status: "failed", reason: "error", message: parsed.fault, text: final.text }
    : { status: "answered", ...final, answer: parsed.answer };
}

async function record(conversation: Conversation, options: AgentOptions): Promise<void> {
  await options.checkpoint?.save(conversation);
  const calling = pendingCalls(conversation).map(({ name, input }) => ({ tool: name, input }));
  await options.onProgress?.({ ...tallyOf(conversation), calling: options.redactor.redactJson(calling) });
}

function tallyOf({ usage, trail, finished, urls, turns }: Conversation): Tally {
  return { usage, trail: [...trail, ...Object.values(finished)], urls, turns };
}
