// A process that adds to a counter in the folder store: counter.ts FOLDER TIMES
import { z } from "zod";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { readJson, writeJson } from "../../functions/adapters/store/json.ts";

const [folder = "", times] = process.argv.slice(2);
const store = folderStore(folder);
await store.put("counter.json", "0", { ifAbsent: true });
process.send?.(await readJson(store, "counter.json", z.number()));
await new Promise((go) => process.once("message", go));
for (let added = 0; added < Number(times); ) {
  const { body, version = "" } = (await store.get("counter.json")) ?? {};
  if (await writeJson(store, "counter.json", Number(String(body)) + 1, { ifVersion: version })) added++;
}
process.disconnect();
