// Preloaded into a bundle's process. As that ends, notes which files it loaded, in the folder that `?into=` names.
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector";
import { basename, join } from "node:path";

const folder = new URL(import.meta.url).searchParams.get("into");

process.on("exit", () => {
  const names = [];
  const session = new Session();
  session.connect();
  // A debugger that attaches is told at once of every script that is there.
  session.on("Debugger.scriptParsed", ({ params: { url } }) => url.startsWith("file:") && names.push(basename(url)));
  session.post("Debugger.enable");
  session.disconnect();
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, randomUUID()), names.join("\n"));
});
