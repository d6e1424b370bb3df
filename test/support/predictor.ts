import type { RunOptions } from "../../functions/host/local/run.ts";
import { run } from "../../functions/index.ts";
import { fakeClock } from "./clock.ts";
import { tempFolder } from "./files.ts";
import type { MessagesServer, Script } from "./messages.ts";

/** Nothing listens there, so a tool that a script calls by mistake fails on this machine. */
const NOWHERE = "http://127.0.0.1:9";

export const OFFLINE = { GOBLIN_OSV_URL: NOWHERE, GOBLIN_RESEARCH_URL: NOWHERE };

/** `goblin run` in this process, in a folder of its own, with a scripted model and a clock that never waits. */
export function predictor(model: MessagesServer, base: RunOptions) {
  const cwd = base.cwd ?? tempFolder();
  const clock = fakeClock(new Date().toISOString());
  const play = (script: Script, options: RunOptions = {}) => {
    model.play(script);
    const env = { ...OFFLINE, ...model.env, ...base.env, ...options.env };
    return run({ clock, ...base, cwd, ...options, env });
  };
  return { cwd, clock, play };
}
