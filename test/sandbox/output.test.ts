import fc from "fast-check";
import { expect, test } from "vitest";
import { CappedOutput } from "../../functions/adapters/sandbox/shell.ts";

test("however output arrives, it is kept whole or as its start and end, with an exact count of the rest", () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "c", "\n"), maxLength: 60, size: "max" }));
  const property = fc.property(chunks, (parts) => {
    const output = new CappedOutput(16, 24);
    for (const part of parts) output.add(Buffer.from(part));
    const [all, kept] = [parts.join(""), output.bytes().toString()];
    if (all.length <= 40) return void expect(kept).toBe(all);
    const [start = "", count, end = ""] = kept.split(/\n\[(\d+) bytes left out\]\n\n/);
    expect([all.startsWith(start), all.endsWith(end), start.length + end.length <= 40]).toEqual([true, true, true]);
    expect(start.length + Number(count) + end.length).toBe(all.length);
  });
  fc.assert(property, { seed: 1 });
});
