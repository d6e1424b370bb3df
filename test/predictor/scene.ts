import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { folderTracker } from "../../functions/adapters/forge/folder/tracker.ts";
import type { RunResult } from "../../functions/engine/result.ts";
import { type Files, tempFolder, writeFiles } from "../support/files.ts";
import { startMessages } from "../support/messages.ts";
import { FAULTY_FILES } from "../support/plans.ts";
import { predictor } from "../support/predictor.ts";

interface Setup {
  files?: Files;
  /** Lines of the predictor's `with`. */
  settings?: string;
  /** Lines of the project's table. */
  project?: string;
  env?: Record<string, string>;
}

/** Whole runs on a plain folder, with issues in Markdown files. The tests of a file share one model. */
export function scenes() {
  const started = startMessages({ script: [], gatewayModels: ["other/model"] });
  afterAll(async () => (await started).close());

  return async ({ files = FAULTY_FILES, env, ...setup }: Setup = {}) => {
    const model = await started;
    model.judgeBy();
    const [cwd, repo] = [tempFolder(), tempFolder(files)];
    const configure = ({ settings = "", project = "" }: Setup) =>
      writeFileSync(
        join(cwd, "goblin.toml"),
        `version = 1\n[prices."other/model"]\ninput = 1\noutput = 2\n[projects.shop]\n${project}\n` +
          `[projects.shop.formulas.run-predictor.with.find-weakness-and-act]\n${settings}\n`,
      );
    configure(setup);
    const running = predictor(model, { cwd, repo, env });
    const state = join(cwd, ".goblin");
    const tracker = folderTracker({ folder: join(state, "shop/issues"), clock: running.clock });
    return {
      ...running,
      model,
      repo,
      state,
      tracker,
      configure,
      change: (changed: Files) => writeFiles(repo, changed),
      evidenceOf: ({ evidence }: RunResult) => JSON.parse(readFileSync(join(state, "shop", `${evidence[0]}`), "utf8")),
      commentsOn: async (issue: number) => (await tracker.commentsOn(issue)).map(({ body }) => body),
      watch(issue: number) {
        const path = join(state, `shop/issues/${issue}.md`);
        writeFileSync(path, readFileSync(path, "utf8").replace("prediction/unreviewed", "prediction/backlog"));
      },
    };
  };
}

export const titlesFiled = ({ filed }: RunResult) => filed.map(({ title }) => title);
export const reasonsOf = ({ rejected }: RunResult) => rejected.map(({ reason }) => reason);
