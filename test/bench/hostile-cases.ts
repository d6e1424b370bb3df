import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { readArchive } from "../../functions/adapters/repo/hosted.ts";
import { MAX_FILES, MB } from "../../functions/adapters/repo/limits.ts";
import { Pack } from "../../functions/adapters/repo/pack.ts";
import { packedRepo } from "../../functions/adapters/repo/packed-repo.ts";
import { parseToml } from "../../functions/base/toml.ts";
import { inertText } from "../../functions/issues/inert.ts";
import { readReport } from "../../functions/jobs/reports/read.ts";
import { filesOf, leadsIn, lockedIn, pnpmLock, type Texts, times, workflow } from "../input/repository-files.ts";
import { historyOf } from "../support/history.ts";

/** `run` returns or throws what Goblin would say, and `ends` is what that has to be. */
interface HostileCase {
  ends: RegExp;
  run(scratch: string): unknown;
}

const REPORT_BYTES = 20 * MB - 100;
const filled = (unit: string, bytes: number) => unit.repeat(Math.floor(bytes / unit.length));
const checksIn = (text: string) => `${readReport(Buffer.from(text)).checks.length} checks`;
const junit = (tests: string) => checksIn(`<testsuite>${tests}</testsuite>`);

async function tarHeader(name: string, size: number): Promise<Buffer> {
  const tar = pack();
  tar.entry({ name, size }).on("error", () => {});
  const { value } = await tar[Symbol.asyncIterator]().next();
  return value.subarray(0, 512);
}

/** Gzip members may follow one another, so a megabyte of zeros is packed once. */
async function* zeroFiles(sizesMb: number[]) {
  const zeros = gzipSync(Buffer.alloc(MB));
  for (const [nth, size] of sizesMb.entries()) {
    yield gzipSync(await tarHeader(`shop/${nth}.txt`, size * MB));
    for (let written = 0; written < size; written++) yield zeros;
  }
}

async function* emptyFiles(count: number) {
  const header = await tarHeader("shop/000000.txt", 0);
  const batch = Buffer.alloc(512 * 1000, header);
  for (let first = 0; first < count; first += 1000) {
    for (let nth = 0; nth < 1000; nth++) {
      const entry = batch.subarray(nth * 512, (nth + 1) * 512);
      const digits = String(first + nth).padStart(6, "0");
      const checksum = [...digits].reduce(
        (sum, digit) => sum + Number(digit),
        Number.parseInt(header.toString("latin1", 148, 154), 8),
      );
      entry.write(digits, "shop/".length);
      entry.write(checksum.toString(8).padStart(6, "0"), 148);
    }
    yield gzipSync(batch, { level: 1 });
  }
}

const takeIn = (scratch: string, archive: AsyncIterable<Buffer>) =>
  Pack.build(scratch, (sink) => readArchive(Readable.from(archive), sink));

async function search(scratch: string, pattern: string) {
  const repo = await Pack.build(scratch, async (sink) => {
    sink.add("long.txt", Buffer.from(`${filled("a", MB)}!`));
    return packedRepo({ commit: "c", pack: sink });
  });
  const { matches, unsearched = [] } = await repo.search({ pattern, limit: 1 });
  return `${matches.length} matches, ${unsearched.length} not searched`;
}

const LOCK_BYTES = 32 * MB - 100;
const PNPM = "lockfileVersion: '9.0'\n";
const leads = async (files: Texts, scratch: string) => `${(await leadsIn(files, scratch)).length} leads`;

export const HOSTILE_CASES: Record<string, HostileCase> = {
  "An archive whose second file takes it past 8 GiB": {
    ends: /more than 8192 MB/,
    run: (scratch) => takeIn(scratch, zeroFiles([2, 8191])),
  },
  "A 9 MB archive that unpacks to nine files of 1 GiB": {
    ends: /more than 8192 MB/,
    run: (scratch) => takeIn(scratch, zeroFiles(Array(9).fill(1024))),
  },
  "An archive of over 500,000 files": {
    ends: /more than 500,000 files/,
    run: (scratch) => takeIn(scratch, emptyFiles(MAX_FILES + 1)),
  },
  "A report of JSON 10 million levels deep": {
    ends: /more than 100 levels/,
    run: () => checksIn(filled("[", REPORT_BYTES / 2) + filled("]", REPORT_BYTES / 2)),
  },
  "A report of 7 million JSON objects": {
    ends: /more than 3,000,000 values/,
    run: () => checksIn(`[${filled("{},", REPORT_BYTES)}1]`),
  },
  "A report in Playwright's shape, with 2.9 million misfits": {
    ends: /^0 checks$/,
    run: () => checksIn(`{"config":{},"suites":[${"1,".repeat(2_900_000)}1]}`),
  },
  "A JUnit report of a million tests": {
    ends: /more than 500,000 checks/,
    run: () => junit(filled('<testcase name="b"/>', REPORT_BYTES)),
  },
  "A JUnit report of 20 MiB, with tests as pytest writes them": {
    ends: /^\d{6} checks$/,
    run: () =>
      junit(
        filled('<testcase classname="tests.unit.test_cart" name="test_adds[usd-1]" time="0.001"/>\n', REPORT_BYTES),
      ),
  },
  "A JUnit report whose one failure prints 20 MiB": {
    ends: /^1 checks$/,
    run: () =>
      junit(`<testcase name="a"><failure>${filled("at cart &lt;add&gt; line 1\n", REPORT_BYTES)}</failure></testcase>`),
  },
  "A TOML file 500,000 levels deep": {
    ends: /nested/,
    run: () => parseToml(`a = ${filled("[", 500_000)}${filled("]", 500_000)}`, "goblin.toml").problems[0]?.cause,
  },
  "A 1 MB issue of mentions and markup, read and made inert": {
    ends: /^1 prediction$/,
    run() {
      const body = filled("@a [x](y) <!-- `b` **", MB);
      inertText(body);
      return `${historyOf([{ title: "a", body, labels: ["prediction/backlog"], comments: [body] }]).predictions.length} prediction`;
    },
  },
  "A pattern that would backtrack, on a line of 1 MiB": {
    ends: /^0 matches, 0 not searched$/,
    run: (scratch) => search(scratch, "^(a+)+$"),
  },
  "A pattern of 2,000 instructions, on that line": {
    ends: /^0 matches, 1 not searched$/,
    run: (scratch) => search(scratch, "[ab]*a[ab]{999}[ab]{999}[cd]"),
  },
  "An ordinary pnpm-lock.yaml of 30 MB": {
    ends: /^80000 packages$/,
    run: () => lockedIn({ "pnpm-lock.yaml": pnpmLock(80_000) }),
  },
  "A pnpm-lock.yaml of 1.4 million values, in lists of 100,000": {
    ends: /^0 packages$/,
    run: () => lockedIn({ "pnpm-lock.yaml": PNPM + `a: [${"b,".repeat(100_000)}]\n`.repeat(14) }),
  },
  "A Gemfile.lock whose one version is 32 MiB": {
    ends: /^0 packages$/,
    run: () => lockedIn({ "Gemfile.lock": `GEM\n    a (1${filled("a", LOCK_BYTES)}` }),
  },
  "A uv.lock with one name 150,000 times": {
    ends: /^0 packages$/,
    run: () => lockedIn({ "uv.lock": '[[package]]\nname="a"\nsource={}\ndependencies=[{name="a"}]\n'.repeat(150_000) }),
  },
  "A package-lock.json of 11 million objects": {
    ends: /more than 1,500,000 values/,
    run: () => lockedIn({ "package-lock.json": `{"packages":[${filled("{},", LOCK_BYTES)}{}]}` }),
  },
  "A Pipfile.lock of 700,000 packages": {
    ends: /^200000 packages.*read in part/,
    run: () =>
      lockedIn({ "Pipfile.lock": `{"default":{${times(700_000, (nth) => `"a${nth}":{"version":"==1"},`)}"a":{}}}` }),
  },
  "CI with 2 MiB of the lines that take longest to match": {
    ends: /^0 leads$/,
    run: (scratch) =>
      leads(
        workflow(
          "npm ci",
          ...Array(100)
            .fill([filled("cargo ", 9900), filled("uses:a/", 9900)])
            .flat(),
        ),
        scratch,
      ),
  },
  "Docs of 300 KB of nested quotes and of nested lists, which a Markdown parser does not survive": {
    ends: /^0 leads$/,
    run(scratch) {
      const docs = { "README.md": filled(">", 299_000), "AGENTS.md": filled("- ", 299_000) };
      return leads({ "package.json": "{}", ...docs }, scratch);
    },
  },
  "400 docs of 300 KB, with brackets that never close": {
    ends: /^0 leads$/,
    run(scratch) {
      const doc = filled(`](${filled("a", 1990)}\n${filled("~", 1990)}\`\n\`${filled("./", 1990)}!\`\n`, 300_000);
      return leads({ "package.json": "{}", ...filesOf(400, (nth) => `docs/${nth}.md`, doc) }, scratch);
    },
  },
};
