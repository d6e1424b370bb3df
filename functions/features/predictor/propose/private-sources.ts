import * as z from "zod";
import { conversationSchema } from "../../../agent/conversation.ts";
import { defineTool, type Tool } from "../../../agent/tool.ts";
import { InputError } from "../../../base/errors.ts";
import type { Checkpoint, Checkpoints } from "../../../engine/step.ts";
import { findingSchema } from "../../../issues/findings/finding.ts";
import { OPS_PREFIX } from "../../../issues/findings/verified.ts";

// A model can retell whatever it has read, in words that no filter would know. So on a public repository it starts with
// public sources alone, and has to hand in its public findings before it may read anything else.

const OPEN_TOOL = "open_private_sources";

/** `findings` is null until the private sources have been opened. */
const handedInSchema = z.object({ findings: z.array(findingSchema).nullable() });
type HandedIn = z.infer<typeof handedInSchema>;

export function handedInOf(checkpoints: Checkpoints): Checkpoint<HandedIn> {
  return checkpoints.checkpoint("handed-in", handedInSchema);
}

/** Whether private sources start locked. A change of visibility does not affect a conversation that has begun. */
export async function keepsPrivateApart(
  checkpoints: Checkpoints,
  { isPublic, hasModel }: { isPublic: boolean; hasModel: boolean },
): Promise<boolean> {
  if (!hasModel) return isPublic;
  const handedIn = handedInOf(checkpoints);
  const hasBegun = await checkpoints.checkpoint("conversation", conversationSchema).load();
  if (isPublic && !hasBegun) await handedIn.save({ findings: null });
  return (await handedIn.load()) !== undefined;
}

interface Lock {
  /** The tools that read only what a stranger could. */
  open: readonly Tool[];
  /** The tools that read everything. */
  all: readonly Tool[];
  /** The tools that send the model's words to other services. */
  outward: readonly Tool[];
  handedIn: Checkpoint<HandedIn>;
  /** Such as "the operations repository and the logs". */
  what: string;
  /** What the model is told once it has opened them. */
  briefing(): string;
}

export function lockedTask(what: string): string {
  return (
    `The repository is public, and so are your findings. It also has private sources: ${what}. Do your public work ` +
    `first. If the private sources seem worth reading, hand in your findings so far with ${OPEN_TOOL}. Whatever you ` +
    "find after that is shown to the maintainers alone."
  );
}

/** One list of tools, whose reach changes when the model opens the private sources. */
export function lockedTools({ open, all, outward, handedIn, what, briefing }: Lock): Tool[] {
  const isOpened = async (): Promise<boolean> => Boolean((await handedIn.load())?.findings);

  const reading = all.map(
    (tool): Tool => ({
      ...tool,
      async run(input, call) {
        if (await isOpened()) return tool.run(input, call);
        const limited = open.find(({ name }) => name === tool.name);
        const { path = "", id = "", name = "" } = z.record(z.string(), z.coerce.string()).parse(input);
        const isPrivate = [path, id, name].some((ref) => ref.trim().startsWith(OPS_PREFIX));
        if (limited && !isPrivate) return limited.run(input, call);
        throw new InputError(`That is private. To read it, hand in your public findings with ${OPEN_TOOL} first.`);
      },
    }),
  );

  const searching = outward.map(
    (tool): Tool => ({
      ...tool,
      async run(input, call) {
        if (await isOpened()) throw new InputError("The web is closed, now that you have read private sources.");
        return tool.run(input, call);
      },
    }),
  );

  const opener = defineTool({
    name: OPEN_TOOL,
    description:
      `Hand in your public findings, complete and final, and gain access to ${what}. It closes the web tools. ` +
      "Your final answer then holds only further findings, and none of those is posted in public.",
    input: z.object({ findings: z.array(findingSchema) }),
    sequential: true,
    async run({ findings }) {
      // A second call could hold what the first one let it read.
      if (!(await isOpened())) await handedIn.save({ findings });
      return briefing();
    },
  });

  return [...reading, ...searching, opener];
}
