import { z } from "zod";
import { parseToml } from "../../../functions/base/toml.ts";
import { readFormula } from "../../../functions/config/formula/read.ts";

export const kinds = [
  ...["preflight", "find-weakness-and-act", "deliver", "agent"].map((name) => ({ name, settings: z.strictObject({}) })),
  {
    name: "shell",
    settings: z.strictObject({ run: z.string(), setup: z.string().optional(), tries: z.number().max(3).default(1) }),
  },
];

export function read(text: string) {
  const document = parseToml(text, "f.toml");
  return { formula: readFormula(document, kinds), problems: document.problems };
}
