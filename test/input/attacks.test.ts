import { expect, test } from "vitest";
import { environmentRedactor } from "../../functions/config/environment.ts";
import { parseAttack } from "../../functions/features/red-team/attack.ts";
import { commandsIn, UNKNOWN } from "../../functions/features/red-team/export.ts";

test("an attack's line that is nested without end is named, and overflows nothing", () => {
  const text = `{"op":"send","args":${"[".repeat(20_000)}${"]".repeat(20_000)}}`;
  expect(() => parseAttack({ name: "deep.jsonl", text })).toThrow(/deep\.jsonl.*1.*nested/);
});

test("a here-document is passed over, and one that never closes hides nothing", () => {
  const script = `cat <<'E' > notes\ncast send a\nE\n${"cat <<F\n".repeat(3000)}cast send b`;
  expect([...commandsIn(script, new Map())].filter(([name]) => name === "cast")).toEqual([["cast", "send", "b"]]);
});

test("a variable that doubles on every line becomes unknown", () => {
  const [words] = commandsIn(`A=aa\n${"A=$A$A\n".repeat(18)}cast send $A`, new Map());
  expect(words).toEqual(["cast", "send", `${UNKNOWN}A`]);
});

test.each(["PGPASSWORD", "DB_PASS", "GH_PAT", "SECRET_KEY_BASE"])(
  "%s is taken for a secret, and PATH is not",
  (name) => {
    const redactor = environmentRedactor({ [name]: "plain-words", PATH: "/usr/local/bin" });
    expect(redactor.redact("plain-words /usr/local/bin")).toBe("[redacted] /usr/local/bin");
  },
);
