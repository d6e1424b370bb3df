import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { read } from "./support.ts";

const step = (id, more = "") => `[[steps]]\nid = "${id}"\nuses = "agent"\n${more}\n`;
const named = (rest) => `name = "f"\n${rest}`;
const order = (text) => read(named(text)).formula.steps.map(({ id }) => id);

describe("a formula", () => {
  it("needs only a name and a step's id", () => {
    expect(read(named('[[steps]]\nid = "preflight"'))).toEqual({
      problems: [],
      formula: {
        name: "f",
        description: "",
        dispatchable: false,
        contextFiles: [],
        vars: {},
        steps: [{ id: "preflight", title: "preflight", description: "", uses: "preflight", with: {} }],
      },
    });
  });

  it("keeps every key, takes formula for name, and warns when a dispatched run would report to nobody", () => {
    const { formula, problems } = read(`formula = "f"\ndescription = "d"\nversion = 3\nmodel = "opus"
      schedule = "0 4 * * 1"\nexclusive = "heavy"\ndispatchable = true\nmin_memory_mb = 2000\ntimeout_minutes = 30
      context.files = ["A.md"]\nvars.n = { description = "x", required = true, default = 2, enum = [1, 2], pattern = '\\d' }
      ${step("a", 'title = "T"\ndescription = "P"\nwhen = "failed"')}`);
    expect(problems).toMatchObject([{ severity: "warning", line: 7, fix: expect.stringContaining('"deliver"') }]);
    expect(formula).toEqual({
      name: "f",
      description: "d",
      model: "opus",
      schedule: "0 4 * * 1",
      exclusive: "heavy",
      dispatchable: true,
      minMemoryMb: 2000,
      timeoutMinutes: 30,
      contextFiles: ["A.md"],
      vars: { n: { description: "x", required: true, default: "2", enum: ["1", "2"], pattern: "\\d" } },
      steps: [{ id: "a", title: "T", description: "P", uses: "agent", with: {}, when: "failed" }],
    });
  });

  it("takes a step's kind from three ids, and warns that any other is an agent that runs no commands", () => {
    const ids = ["preflight", "find-weakness-and-act", "deliver", "build"];
    const { formula, problems } = read(named(ids.map((id) => `[[steps]]\nid = "${id}"\n`).join("")));
    expect(formula.steps.map(({ uses }) => uses)).toEqual([...ids.slice(0, 3), "agent"]);
    expect(problems).toMatchObject([{ severity: "warning", line: 9, cause: expect.stringMatching(/will not run/) }]);
  });

  it("runs a step after those it needs, and otherwise after the one above", () => {
    expect(order(step("a", 'needs = ["c"]') + step("b") + step("c", "needs = []"))).toEqual(["c", "a", "b"]);
  });

  it("meets every need, in whatever order the steps are written", () => {
    const ids = ["a", "b", "c", "d", "e", "f"];
    const graph = fc.tuple(...ids.map((_, index) => fc.subarray(ids.slice(0, index))));
    const property = fc.property(graph, fc.shuffledSubarray(ids, { minLength: 6 }), (needs, written) => {
      const needsOf = (id) => needs[ids.indexOf(id)];
      const ran = order(written.map((id) => step(id, `needs = ${JSON.stringify(needsOf(id))}`)).join(""));
      expect(ran.toSorted()).toEqual(ids);
      for (const id of ids) expect(ran.slice(0, ran.indexOf(id))).toEqual(expect.arrayContaining(needsOf(id)));
    });
    fc.assert(property, { seed: 1 });
  });

  it.each([
    ["a stray backslash", step("a", 'description = """\nok\ngrep a\\|b\n"""'), 7, /escape.*Double the backslash.*'''/],
    ["a cycle", step("a", 'needs = ["b"]') + step("b", 'needs = ["a"]') + step("c"), 5, /"a" needs "b" needs "a"/],
    ["a cycle through the step above", step("a", 'needs = ["b"]') + step("b"), 5, /give "b" needs = \[\]/],
    ["a step that needs itself", step("a", 'needs = "a"'), 5, /"a" needs "a"/],
    ["an unknown need", step("build") + step("b", 'needs = ["biuld"]'), 9, /Did you mean "build"/],
    ["a repeated id", step("a") + step("A"), 7, /"A" is repeated/],
    ["no steps", "", 1, /no steps/],
    ["an empty list of steps", "steps = []", 2, /no steps/],
    ["[steps] for [[steps]]", '[steps]\nid = "a"', 2, /\[\[steps\]\]/],
    ["a step with no id", '[[steps]]\ntitle = "a"', 2, /"id" is missing/],
    ["an id that is no store key", step("../a") + step("b", 'needs = ["../a"]'), 3, /letters, digits/],
    ["an id too long for AWS", step("a".repeat(49)), 3, /at most 48 characters/],
    ["an unknown kind", '[[steps]]\nid = "a"\nuses = "shel"', 4, /Did you mean "shell"/],
    ["an unknown setting", '[[steps]]\nid = "a"\nuses = "shell"\nwith.rnu = "x"', 5, /Did you mean "run"/],
    ["a setting out of range", '[[steps]]\nid = "a"\nuses = "shell"\nwith.tries = 9', 5, /at most 3/],
    ["an unknown when", step("a", 'when = "pased"'), 5, /Did you mean "passed"/],
    ["a bad schedule", `schedule = "daily"\n${step("a")}`, 2, /five fields/],
    ["a default outside its enum", `[vars.x]\nenum = ["a"]\ndefault = "b"\n${step("a")}`, 4, /one of "a"/],
    ["a pattern that needs backtracking", `[vars.x]\npattern = '(a)\\1'\ndefault = "a"\n${step("a")}`, 3, /RE2/],
    ["a variable with a space in its name", `[vars."a b"]\n${step("a")}`, 2, /cannot be the name/],
    ["two variables that one environment cannot tell apart", `[vars.a_b]\n[vars.A-b]\n${step("a")}`, 3, /alike/],
    ["too many steps", Array.from({ length: 51 }, (_, n) => step(`s${n}`)).join(""), 2, /at most 50/],
  ])("is refused for %s, with the line and the fix", (_, text, line, message) => {
    const { formula, problems } = read(named(text));
    expect(formula).toBeUndefined();
    expect(problems).toMatchObject([{ severity: "error", file: "f.toml", line }]);
    expect(`${problems[0].cause} ${problems[0].fix}`).toMatch(message);
  });

  it.each([
    ["an unknown key", `modle = "x"\n${step("a")}`, 2, /Did you mean "model"/],
    ["an unknown key of a step", step("a", "need = []"), 5, /Did you mean "needs"/],
    ["another runner's table", `[metrics]\nx = 1\n${step("a")}`, 2, /Unknown key "metrics"/],
    [
      "a variable in a command",
      '[vars.x]\n[[steps]]\nid = "a"\nuses = "shell"\nwith.run = "{{x}} {{y}}"',
      6,
      /never pasted/,
    ],
    ["a \\b that became a backspace", step("a", 'description = "grep \\bword"'), 5, /backspace/],
    ["a schedule that AWS cannot run", `schedule = "0 6 1 * 1"\n${step("a")}`, 2, /AWS cannot/],
  ])("loads with a warning for %s", (_, text, line, message) => {
    const { formula, problems } = read(named(text));
    expect(formula.name).toBe("f");
    expect(problems).toMatchObject([{ severity: "warning", line }]);
    expect(`${problems[0].cause} ${problems[0].fix}`).toMatch(message);
  });

  it("has all its faults reported at once", () => {
    const { problems } = read(`dispatchable = "yes"\n${step("a", "title = 3")}${step("b", 'needs = ["z"]')}`);
    expect(problems.map(({ line, cause }) => [line, cause])).toEqual([
      [1, '"dispatchable" must be true or false.'],
      [1, "The formula has no name."],
      [5, '"title" must be text.'],
      [9, 'Step "b" needs "z", which is not a step.'],
    ]);
  });
});
