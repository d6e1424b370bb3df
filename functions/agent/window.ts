import type { Conversation, Message } from "./conversation.ts";
import type { Block } from "./reply.ts";
import { BRIEFING_CALL } from "./request.ts";

const LEFT_OUT = "Left out: there is no room for this in the conversation.";
/** A refusal is free and may be met again, so a little goes at a time. */
const SHARE_LEFT_OUT = 0.25;

function outputLength(block: Block): number {
  const isOutput = block.type === "tool_result" && block.tool_use_id !== BRIEFING_CALL && block.content !== LEFT_OUT;
  return isOutput ? String(block.content).length : 0;
}

/**
 * Takes back the newest outputs of tools from a conversation that the model could not hold. A reply is signed against
 * all that precedes it, so the replies that followed them go too, and the rest stays valid. False when there are none.
 */
export function makeRoom(conversation: Conversation): boolean {
  const { messages, counted } = conversation;
  const outputs = messages
    .flatMap(({ content }, at) => content.map((block) => ({ at, block, length: outputLength(block) })))
    .filter(({ length }) => length > 0);
  let wanted = SHARE_LEFT_OUT * outputs.reduce((sum, { length }) => sum + length, 0);
  const first = outputs.findLastIndex(({ length }) => {
    wanted -= length;
    return wanted <= 0;
  });
  const oldest = outputs[first];
  if (!oldest) return false;

  const gone = new Set(outputs.slice(first).map(({ block }) => block));
  const emptied = ({ role, content }: Message): Message => ({
    role,
    content: content.map((block) => (gone.has(block) ? { ...block, content: LEFT_OUT } : block)),
  });
  conversation.messages = messages.slice(0, oldest.at + 1).map(emptied);
  // The count is now too high, which is the safe side for the caps.
  if (counted) counted.messages = Math.min(counted.messages, conversation.messages.length);
  conversation.isFull = true;
  return true;
}
