import { createReadStream, readFileSync } from "node:fs";
import { hostedSource } from "../../functions/adapters/repo/hosted.ts";

const { archive, tree, scratchFolder, queries } = JSON.parse(process.argv[2] ?? "");
const unused = () => Promise.reject(new Error("The benchmark's host serves only an archive and a tree"));
const host = {
  archive: async () => createReadStream(archive),
  paths: async () => readFileSync(tree, "utf8").trim().split("\n"),
  head: unused,
  file: unused,
  commits: unused,
  commit: unused,
};

let start = performance.now();
const repo = await hostedSource({ host, scratchFolder }).open("main");
const openMs = performance.now() - start;
const searches = [];
for (const query of queries) {
  start = performance.now();
  const { matches } = await repo.search({ ...query, limit: 10_000 });
  searches.push({ ms: performance.now() - start, matches: matches.length });
}
await repo.close();
console.log(JSON.stringify({ openMs, searches, files: repo.files.length }));
