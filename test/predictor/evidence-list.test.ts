import { expect, test } from "vitest";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { listEvidence } from "../../functions/issues/evidence-list.ts";
import { openRepo } from "../leads/project.ts";
import { tempFolder } from "../support/files.ts";

test("evidence is listed newest first, once each, without the predictor's own or another project's", async () => {
  const store = folderStore(tempFolder());
  for (const name of ["load/2026-12-20", "load/2026-12-20-2", "load/2026-12-20-10", "predictor/2026-12-24"]) {
    await store.put(`shop/evidence/${name}.json`, "stored");
  }
  await store.put("shop2/evidence/load/2026-12-24.json", "other");
  const main = await openRepo({
    "evidence/load/2026-12-20.json": "committed",
    "evidence/load/latest.json": "undated",
    "evidence/load/README.md": "about",
    "evidence/audit/run_20261222.json": "compact",
  });
  const ops = await openRepo({ "evidence/uptime/2026-12-21T06-00.json": "ops" });

  const items = await listEvidence({ store, project: "shop", main, ops });

  expect(await Promise.all(items.map(async (item) => [item.ref, item.date, await item.read()]))).toEqual([
    ["evidence/audit/run_20261222.json", "2026-12-22", "compact"],
    ["ops:evidence/uptime/2026-12-21T06-00.json", "2026-12-21", "ops"],
    ["evidence/load/2026-12-20-10.json", "2026-12-20", "stored"],
    ["evidence/load/2026-12-20-2.json", "2026-12-20", "stored"],
    ["evidence/load/2026-12-20.json", "2026-12-20", "stored"],
    ["evidence/load/latest.json", undefined, "undated"],
  ]);
});
