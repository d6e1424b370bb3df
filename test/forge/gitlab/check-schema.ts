import { readFileSync } from "node:fs";
import { disagreements, schemaFrom } from "./schema.ts";

const [file] = process.argv.slice(2);
if (!file) {
  console.error("Name a file that holds GitLab's GraphQL schema, as SDL or introspection JSON. See CONTRIBUTING.md.");
  process.exit(2);
}
const found = disagreements(schemaFrom(readFileSync(file, "utf8")));
console.log(found.join("\n") || `The query and the stand-in agree with ${file}.`);
process.exitCode = found.length > 0 ? 1 : 0;
