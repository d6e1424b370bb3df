import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import type { KindSpec } from "../functions/config/formula/formula.ts";

type Described = z.core.JSONSchema.BaseSchema;

/** Goblin only warns of a formula's unknown key. An editor should mark it, and offer the kinds and their settings. */
function tighten(part: Described, kinds: readonly KindSpec[]): void {
  if (!part.properties) return;
  part.additionalProperties = false;
  const { uses } = part.properties;
  if (typeof uses !== "object") return;
  uses.enum = kinds.map(({ name }) => name);
  part.allOf = kinds.map(({ name, settings }) => {
    // Keys alone: a value may be a placeholder, or be left to each project.
    const properties = Object.fromEntries(Object.keys(settings.shape).map((key) => [key, {}]));
    return {
      if: { required: ["uses"], properties: { uses: { const: name } } },
      // biome-ignore lint/suspicious/noThenProperty: JSON Schema's own keyword
      then: { properties: { with: { properties, additionalProperties: false } } },
    };
  });
}

/** Each describes a file as people write it, so a key with a default is optional. */
export async function writeSchemas(out: string): Promise<void> {
  const { schemas } = await import("../functions/host/schemas.ts");
  const { registry } = await import("../functions/host/registry.ts");
  await mkdir(out, { recursive: true });
  for (const [file, schema] of Object.entries<z.ZodType>(schemas)) {
    const described = z.toJSONSchema(schema, {
      io: "input",
      target: "draft-7",
      override: ({ jsonSchema }) => (file === "formula.json" ? tighten(jsonSchema, registry) : undefined),
    });
    await writeFile(join(out, file), `${JSON.stringify(described, null, 2)}\n`);
  }
}
