import type { Failure } from "./options.ts";
import { textOf, toolUsesOf, USE_LARGER_MODEL } from "./reply.ts";
import type { TakenTurn } from "./turn.ts";

/** What the model is told when it is asked once more, for the stops that chance may cause. */
export const SECOND_TRY: ReadonlyMap<unknown, string> = new Map([
  ["max_tokens", "Your last reply was too long and has been discarded. Think and write more briefly."],
  ["schema_enforcement_failed", "Your last reply did not fit its schema and has been discarded. Reply again."],
]);

/** What a reply amounts to. A reply that fails is dropped: none of its tools run. */
export function readStop({ reply, mayCallTools, forcedBy }: TakenTurn): "answer" | "continue" | Failure {
  const text = textOf(reply.content);
  const fail = (reason: Failure["reason"], message: string): Failure => ({ status: "failed", reason, message, text });
  const limit = forcedBy === "budget" ? "budget" : "max_turns";

  switch (reply.stop_reason ?? "end_turn") {
    // Gateways mix these up, so the content decides.
    case "end_turn":
    case "stop_sequence":
    case "tool_use":
      if (toolUsesOf(reply.content).length > 0) {
        return mayCallTools ? "continue" : fail(limit, "The model asked for more tools when it had to answer.");
      }
      return text === "" ? fail("no_progress", "The model's reply was empty.") : "answer";
    case "pause_turn":
      if (reply.content.length === 0) return fail("no_progress", "The model paused with an empty reply (pause_turn).");
      return mayCallTools ? "continue" : fail(limit, "The model paused when it had to answer (pause_turn).");
    case "max_tokens":
      return fail(
        forcedBy === "budget" ? "budget" : "error",
        "The model's reply was cut off at its length limit (max_tokens).",
      );
    case "refusal": {
      const { category, explanation } = reply.stop_details ?? {};
      const why = `${category ? `: ${category}` : ""}).${explanation ? ` ${explanation}` : ""}`;
      return fail("error", `The model declined to answer (refusal${why}`);
    }
    case "model_context_window_exceeded":
      return fail("error", `The conversation outgrew the model (model_context_window_exceeded). ${USE_LARGER_MODEL}`);
    case "schema_enforcement_failed":
      return fail("error", "The API could not hold the reply to the answer's schema (schema_enforcement_failed).");
    default:
      return fail("error", `The model stopped for a reason that Goblin does not know (${reply.stop_reason}).`);
  }
}
