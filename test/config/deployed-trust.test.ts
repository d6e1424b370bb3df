import { expect, test } from "vitest";
import { folderTracker } from "../../functions/adapters/forge/folder/tracker.ts";
import { systemClock } from "../../functions/base/clock.ts";
import { Redactor } from "../../functions/base/redact.ts";
import { resolveProject } from "../../functions/config/resolve.ts";
import { readProjects } from "../../functions/features/scores/scores.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { syncMirror } from "../../functions/issues/mirror.ts";
import { tempFolder } from "../support/files.ts";
import { memoryStore } from "../support/memory-store.ts";

test.each([
  [["helper"], "dismissed"],
  [[], "unreviewed"],
])("an operator with no goblin.toml believes whom the last run trusted: %j", async (trusted, status) => {
  const folder = folderTracker({ folder: tempFolder(), clock: systemClock });
  const body = withMarker("A theory.", { type: "prediction", runId: "run", key: "filed" });
  const { number, author } = await folder.createIssue({ title: "Filed", body, labels: [] });
  const comment = { ...(await folder.createComment(number, "Dismissed: noise")), author: "helper" };
  const tracker = { ...folder, writers: async () => [author], comments: async () => [comment] };
  const project = resolveProject({ name: "shop", layers: [], overrides: {}, folder: "." });
  const place = { store: memoryStore(), clock: systemClock, redactor: new Redactor() };
  await syncMirror({ ...place, project: { ...project, trusted } }, tracker, undefined);

  const [facts] = await readProjects({ ...place, projects: [project], isLocal: false });
  expect(facts.history.predictions).toMatchObject([{ status }]);
});
