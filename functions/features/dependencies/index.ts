import * as z from "zod";
import type { Repo } from "../../adapters/repo/repo.ts";
import type { VulnerabilityDatabase } from "../../agent/research/osv.ts";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { messageOf, RetryableError } from "../../base/errors.ts";
import { clip, plural } from "../../base/text.ts";
import { type Exposure, findExposures } from "./exposures.ts";
import { LOCK_FILE_NAMES, named, readInventory } from "./lock-files.ts";
import { passageOf } from "./locked.ts";

export const MAX_LISTED_PACKAGES = 12;
const MAX_LISTED_FLAWS = 3;
const MAX_LISTED_GAPS = 10;
const MAX_SUMMARY_LENGTH = 140;

export function vulnerabilityTool({ repo, database }: { repo: Repo; database: VulnerabilityDatabase }): Tool {
  return defineTool({
    name: "known_vulnerabilities",
    description:
      "Checks the dependency versions in the repository's lock files against the OSV database. Lists the affected " +
      "packages, worst first, each with a passage of its lock file to quote. An advisory shows that a version is " +
      "affected, not that this project uses the flawed part: search the code before you claim that.",
    input: z.object({
      under: z.string().optional().describe("Only the lock files in this folder, file or glob. Default: all."),
    }),

    async run({ under }, { signal }) {
      const inventory = await readInventory(repo, under);
      const { lockFiles, dependencies, unpinned } = inventory;
      const closed = repo.unlisted(under ?? "");
      const unread = [
        ...(closed.length > 0 ? [`Any lock files in ${named(closed)} were not read.`] : []),
        ...(unpinned.length > 0 ? [`Packages with no exact version in ${named(unpinned)} were not checked.`] : []),
        ...inventory.gaps,
      ];
      if (dependencies.length === 0) {
        const why = `no locked registry packages were found${under ? ` under ${under}` : ""}`;
        return [`Nothing was checked: ${why}. Formats read: ${LOCK_FILE_NAMES}.`, ...notes(unread)].join("\n");
      }
      const { exposures, checked, gaps } = await findExposures(dependencies, database, signal).catch((cause) => {
        signal.throwIfAborted();
        const message = `The vulnerability database gave no answer, so nothing is known either way. ${messageOf(cause)}`;
        throw new RetryableError(message, { cause });
      });

      const listed = exposures.slice(0, MAX_LISTED_PACKAGES);
      if (exposures.length > listed.length) {
        gaps.unshift(
          `Cut off: ${plural(exposures.length - listed.length, "more affected package")}, none rated worse.`,
        );
      }
      const scope = `${plural(checked, "locked package")} in ${plural(lockFiles.length, "lock file")}`;
      const missed = notes([...gaps, ...unread]);
      const verdict =
        exposures.length === 0 && missed.length > 0
          ? "none of these was found to be affected, but the check is incomplete"
          : `${exposures.length || "none"} with known vulnerabilities`;
      const lines = [`Checked ${scope}: ${verdict}.`, ...missed];
      if (exposures.length === 0) {
        lines.push(`That covers only the registry releases in ${named(lockFiles)}, and no git or path package.`);
      }
      // One at a time, since each reads a whole lock file.
      for (const exposure of listed) lines.push(await describe(exposure, repo));
      const urls = listed.flatMap(({ flaws }) => flaws.slice(0, MAX_LISTED_FLAWS).map(({ advisory }) => advisory.url));
      return { text: lines.join("\n"), urls: [...new Set(urls)] };
    },
  });
}

function notes(gaps: string[]): string[] {
  const more = gaps.length > MAX_LISTED_GAPS ? [`And ${plural(gaps.length - MAX_LISTED_GAPS, "more gap")}.`] : [];
  return [...gaps.slice(0, MAX_LISTED_GAPS), ...more].map((gap) => `Incomplete. ${gap}`);
}

async function describe({ places: [first, ...others], flaws }: Exposure, repo: Repo): Promise<string> {
  const file = await repo.read(first.lockFile);
  const passage = file.status === "text" ? passageOf(file.text, first) : undefined;
  const use = first.dev ? "development only" : first.dev === false ? "production" : "may be production or development";
  const elsewhere = others.length > 0 ? ` (and in ${plural(others.length, "other lock file")})` : "";
  const lines = [
    `\n${first.name} ${first.version} (${first.ecosystem}, ${use})`,
    `  ${first.lockFile}${passage ? `:${passage.line}` : ""}${elsewhere}`,
    ...(passage ? [`  quote: ${JSON.stringify(passage.quote)}`] : []),
    ...flaws.slice(0, MAX_LISTED_FLAWS).map(({ advisory, fixedIn }) => {
      const cve = advisory.aliases.find((alias) => alias.startsWith("CVE-"));
      const facts = [advisory.severity, fixedIn ? `fixed in ${fixedIn}` : "no fix listed", ...(cve ? [cve] : [])];
      return `  - ${facts.join(", ")}: ${clip(advisory.summary, MAX_SUMMARY_LENGTH)} ${advisory.url}`;
    }),
  ];
  if (flaws.length > MAX_LISTED_FLAWS) lines.push(`  - and ${flaws.length - MAX_LISTED_FLAWS} more, none rated worse`);
  return lines.join("\n");
}
