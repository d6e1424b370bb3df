import { Parser } from "htmlparser2";
import { MAX_JSON_DEPTH } from "../../base/schema.ts";
import type { Check } from "../../engine/evidence.ts";
import {
  doubtAbout,
  doubtNeighbours,
  type Group,
  parentTests,
  type TestCase,
  type TestFault,
} from "./junit-runners.ts";
import { MAX_SCOPE_LENGTH, nameWithin, refuseTooManyChecks, type TestReport } from "./report.ts";

// XML

/** What is done with an element's content. Whatever a reader leaves out is passed over. */
interface ElementReader {
  /** Tags are in lower case. Attributes are as they were written. */
  child?(tag: string, attributes: Record<string, string>): ElementReader | undefined;
  text?(text: string): void;
  comment?(text: string): void;
  end?(): void;
}

const CHARACTERS: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const ENTITY = /&(?:#x([\da-f]{1,6})|#(\d{1,7})|(amp|lt|gt|quot|apos));/gi;
/** `replace` holds all of its matches at once, so a long text goes through in parts that cut no entity. */
const PART = /.{1,65536}[^&]*/gs;

function character(whole: string, hex?: string, decimal?: string, name?: string): string {
  if (name) return CHARACTERS[name] ?? whole;
  const point = hex ? Number.parseInt(hex, 16) : Number(decimal);
  return point <= 0x10ffff ? String.fromCodePoint(point) : whole;
}

/** Only what XML itself defines. Java writes an emoji as its two halves, which the parser's own decoding would spoil. */
function unescaped(text: string): string {
  return text.includes("&") ? text.replace(PART, (part) => part.replace(ENTITY, character)) : text;
}

function notWellFormed(xml: string, place: number): Error {
  let line = 1;
  for (let at = 0; at < place; at++) if (xml[at] === "\n") line++;
  return new Error(`is not well-formed XML (line ${line})`);
}

/**
 * Builds no tree, which would take fifty times the file's size. The parser forgives everything, so what would change
 * the tests in a damaged file is refused here, with an Error whose message completes "The report ...".
 */
function readXml(xml: string, document: ElementReader): void {
  const readers: (ElementReader | undefined)[] = [document];
  let [readTo, closesItself, isRaw, hasEnded] = [0, false, false, false];

  /** The parser passes over a closing tag that matches nothing, which leaves a gap before the next piece. */
  function accept(isWellFormed = true): void {
    if (!isWellFormed || parser.startIndex > readTo) throw notWellFormed(xml, readTo);
    readTo = parser.endIndex + 1;
  }
  const parser: Parser = new Parser(
    {
      onopentag(tag, attributes) {
        accept(!hasEnded);
        if (readers.length > MAX_JSON_DEPTH) throw new Error(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
        readers.push(readers.at(-1)?.child?.(tag, attributes));
        closesItself = xml[parser.endIndex - 1] === "/";
      },
      onclosetag(_tag, isImplied) {
        accept(!isImplied || closesItself);
        readers.pop()?.end?.();
        [closesItself, hasEnded] = [false, readers.length === 1];
      },
      ontext(text) {
        accept(!hasEnded || text.trim() === "");
        readers.at(-1)?.text?.(isRaw ? text : unescaped(text));
        isRaw = false;
      },
      oncdatastart() {
        isRaw = true;
      },
      oncomment(text) {
        accept();
        readers.at(-1)?.comment?.(text);
      },
      onprocessinginstruction: () => accept(),
      onend: () => accept(xml.endsWith(">")),
    },
    { xmlMode: true, lowerCaseTags: true, decodeEntities: false },
  );
  parser.end(xml);
}

// JUnit's elements

type Attributes = Record<string, string>;

/** What has been read of the file so far. */
interface Found {
  checks: Check[];
  groups: Group[];
  /** The totals that Node's runner writes as comments, such as `fail`. */
  totals: Map<string, number>;
}

/** The name of the innermost suite, and the names of those around it. */
interface Scope {
  outer: string;
  suite: string;
}

const SUITE_TAG = /^testsuites?$/;
const FAULT_TAG = /^(?:failure|error)$/;
const TOTAL = /^ (suites|fail|cancelled) (\d+) $/;

/** Node's runner escapes a quote in an attribute twice. */
function attributeText(text = ""): string {
  return unescaped(text.replaceAll("&amp;quot;", "&quot;")).trim();
}

function testName(attributes: Attributes, { outer, suite }: Scope): string {
  const [name, classname] = [attributeText(attributes.name), attributeText(attributes.classname)];
  // Node's runner calls every class "test", and Jest repeats the name.
  const [far, near] = classname && classname !== "test" ? ["", classname] : [outer, suite];
  return nameWithin(near === name ? far : nameWithin(far, near), name);
}

/** Jest joins a test's name to its groups' with spaces, and calls the suite after the file's first group. */
function jestTitle({ name, classname }: Attributes, { suite }: Scope): string | undefined {
  const whole = attributeText(name);
  return name === classname && suite && whole.startsWith(`${suite} `) ? whole.slice(suite.length + 1) : undefined;
}

function faultReader(tag: string, attributes: Attributes, faults: TestFault[]): ElementReader {
  const parts: string[] = [];
  const allText: ElementReader = { child: () => allText, text: (text) => void parts.push(text) };
  return {
    ...allText,
    end() {
      const [message, body] = [attributeText(attributes.message), parts.join("").trim()];
      faults.push({ tag, type: attributes.type, text: body.includes(message) ? body : `${message}\n${body}`.trim() });
    },
  };
}

function testReader(attributes: Attributes, scope: Scope, add: (test: TestCase) => void): ElementReader {
  const faults: TestFault[] = [];
  let skipped: Attributes | undefined;
  let wasRetried = false;
  return {
    child(tag, its) {
      if (tag === "skipped") skipped ??= its;
      wasRetried ||= tag === "flakyfailure" || tag === "flakyerror";
      return FAULT_TAG.test(tag) ? faultReader(tag, its, faults) : undefined;
    },
    end() {
      const passed = faults.length === 0;
      const isLeftOut = skipped || attributes.status === "notrun" || attributes.status === "disabled";
      // Node's runner gives a test that is marked as still to do both elements.
      if (skipped?.type === "todo" || (passed && isLeftOut)) return;
      const [doubt, title] = [wasRetried ? "flaky" : doubtAbout(faults), jestTitle(attributes, scope)];
      const check: Check = {
        name: testName(attributes, scope),
        passed,
        detail: faults.map(({ text }) => text).join("\n"),
      };
      if (doubt) check.doubt = doubt;
      if (title) check.title = title;
      add({ check, name: attributeText(attributes.name), classname: attributeText(attributes.classname), faults });
    },
  };
}

function suiteReader(scope: Scope, found: Found, isGroup: boolean): ElementReader {
  const { checks, groups, totals } = found;
  const first = checks.length;
  const tests: TestCase[] = [];
  const faults: TestFault[] = [];
  function add(test: TestCase): void {
    refuseTooManyChecks(checks.push(test.check));
    tests.push(test);
  }
  return {
    child(tag, attributes) {
      if (tag === "testcase") return testReader(attributes, scope, add);
      if (FAULT_TAG.test(tag)) return faultReader(tag, attributes, faults);
      if (!SUITE_TAG.test(tag)) return undefined;
      const suite = tag === "testsuite" ? attributeText(attributes.name).slice(0, MAX_SCOPE_LENGTH) : "";
      return suiteReader(suite ? { outer: nameWithin(scope.outer, scope.suite), suite } : scope, found, suite !== "");
    },
    comment(text) {
      const [, name, count] = TOTAL.exec(text) ?? [];
      if (name && !isGroup) totals.set(name, Number(count));
    },
    end() {
      const name = nameWithin(scope.outer, scope.suite);
      doubtNeighbours(tests);
      if (isGroup) refuseTooManyChecks(groups.push({ name, first, end: checks.length }));
      if (faults.length === 0) return;
      const detail = faults.map(({ text }) => text).join("\n");
      refuseTooManyChecks(checks.push({ name: nameWithin(name, "outside any test"), passed: false, detail }));
      for (const check of checks.slice(first)) check.doubt = "broken";
    },
  };
}

/** A skipped test is no check. Throws an Error whose message completes "The report ...". */
export function readJunit(xml: string): TestReport {
  const found: Found = { checks: [], groups: [], totals: new Map() };
  const top = suiteReader({ outer: "", suite: "" }, found, false);
  let hasSuite = false;
  readXml(xml, {
    child(tag, attributes) {
      hasSuite ||= SUITE_TAG.test(tag);
      return top.child?.(tag, attributes);
    },
  });
  if (!hasSuite) throw new Error("is XML, but has no <testsuite>");
  return { checks: found.checks.concat(parentTests(found.checks, found.groups, found.totals)) };
}
