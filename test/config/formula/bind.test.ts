import { build } from "esbuild";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { bindFormula } from "../../../functions/config/formula/bind.ts";
import { variableFault } from "../../../functions/config/formula/variables.ts";
import { kinds, read } from "./support.ts";

const { formula } = read(`name = "f"
  context.files = ["docs/{{focus}}.md", "{{note}}"]
  vars.focus = { default = "all", enum = ["all", "api", "ui"] }
  vars.target = { required = true }
  vars.note = { pattern = '[a-z]+' }
  [[steps]]
  id = "check"
  uses = "shell"
  title = "Check {{ focus }}"
  description = "{{target}}|{{note}}|{{.ID}} $HOME {{other}} {{toString}}"
  with = { run = "test {{target}}", setup = "make" }`);

const bind = (vars, use = {}) => bindFormula(formula, { vars, use: { vars: {}, with: {}, ...use }, kinds });

describe("binding a formula", () => {
  it("prefers the run's variables to the project's, and those to the defaults", () => {
    expect(bind({ target: "t" }).values).toEqual({ focus: "all", target: "t", note: "" });
    expect(bind({}, { vars: { focus: "api", target: "t" } }).values.focus).toBe("api");
    expect(bind({ focus: "ui" }, { vars: { focus: "api", target: "t" } }).values.focus).toBe("ui");
  });

  it("replaces only declared names, in titles, descriptions and context files", () => {
    expect(bind({ target: "t" })).toMatchObject({
      contextFiles: ["docs/all.md"],
      steps: [{ title: "Check all", description: "t||{{.ID}} $HOME {{other}} {{toString}}" }],
    });
  });

  it("puts any value in as it is, once, and never into a command", () => {
    const unit = fc.constantFrom("{{focus}}", "$&", "$1", '$(touch x); "', "\n", "é");
    const property = fc.property(fc.string({ unit, minLength: 1 }), (target) => {
      const [step] = bind({ target }).steps;
      expect(step.description.split("|")[0]).toBe(target);
      expect(step.with.run).toBe("test {{target}}");
    });
    fc.assert(property, { seed: 1 });
  });

  it("lays the project's settings over the step's, and leaves the formula alone", () => {
    const bound = bind({ target: "t" }, { with: { check: { run: "npm test" } } });
    expect(bound.steps[0].with).toEqual({ run: "npm test", setup: "make", tries: 1 });
    expect(formula.steps[0].with.run).toBe("test {{target}}");
  });

  it("asks for a setting that neither the formula nor the project gives", () => {
    const bare = read('name = "f"\n[[steps]]\nid = "toString"\nuses = "shell"').formula;
    expect(() => bindFormula(bare, { vars: {}, kinds })).toThrow('Step "toString": "with.run" is missing.');
  });

  it("names every fault at once, before anything runs", () => {
    const faulty = () => bind({ focs: "x", focus: "db", constructor: "x" }, { with: { chek: {}, check: { rn: "x" } } });
    for (const fault of [
      /"target" is required. Pass --var target=VALUE/,
      /no variable "focs". Did you mean "focus"/,
      /no variable "constructor"/,
      /"focus" cannot be "db". Use one of "all", "api", "ui"/,
      /no step "chek". Did you mean "check"/,
      /no setting "rn". Did you mean "run"/,
    ]) {
      expect(faulty).toThrow(fault);
    }
  });

  it("brings neither TOML nor the file system to Lambda", async () => {
    const options = { bundle: true, write: false, metafile: true, platform: "node", packages: "external" };
    const { metafile } = await build({ ...options, entryPoints: ["functions/config/formula/bind.ts"] });
    const imports = Object.values(metafile.inputs).flatMap((input) => input.imports.map(({ path }) => path));
    expect(imports).toContain("re2js");
    expect(imports.filter((path) => /smol-toml|node:fs/.test(path))).toEqual([]);
  });
});

describe("a variable's value", () => {
  it.each([
    [{ pattern: "[a-z]+" }, "abc", undefined],
    [{ pattern: "[a-z]+" }, "abc; rm", /whole value/],
    [{ pattern: "^[a-z]+$" }, "abc\n", /whole value/],
    [{ pattern: "(a+)+b" }, "a".repeat(4000), /whole value/],
    [{ enum: ["a"] }, "", undefined],
    [{ enum: ["a"], default: "a" }, "", /Use one of/],
    [{ required: true }, "", /required/],
    [{}, "a".repeat(4097), /at most 4096/],
    [{}, "a\0", /NUL/],
  ])("is held to %j (case %#)", (rules, value, problem) => {
    const fault = variableFault("x", { required: false, ...rules }, value);
    expect(fault && `${fault.cause} ${fault.fix}`).toEqual(problem && expect.stringMatching(problem));
  });
});
