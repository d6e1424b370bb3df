import type { Citation, Finding } from "../../functions/issues/findings/finding.ts";
import { json } from "./messages.ts";

const TOPICS = [
  ["refund", "Refunds are retried without an idempotency key", "gateway.refund(order, { retries: 3 });"],
  ["export", "The nightly export drops its last page", "for (let page = 0; page < pages - 1; page++) send(page);"],
  ["login", "Sessions never expire", "const session = createSession(user, { ttl: Infinity });"],
  ["stock", "Two buyers can take the final unit", "if (stock.count > 0) await reserve(item);"],
  ["mail", "Bounced mail is swallowed silently", "mailer.send(receipt).catch(() => undefined);"],
  ["tax", "Rounding happens before tax is added", "const total = Math.round(net) * (1 + rate);"],
  ["backup", "Backups overwrite each other", 'writeFileSync("backup.sql", dump);'],
] as const;

/** A project with seven unrelated faults, one to a file. */
export const FAULTY_FILES: Record<string, string> = {
  "README.md": "# Shop\n\nEvery payment is safe to retry.\n",
  ...Object.fromEntries(
    TOPICS.map(([name, , line]) => [
      `src/${name}.js`,
      `export function ${name}() {\n  ${line}\n}\n\nexport const ${name}Version = 1;\n`,
    ]),
  ),
};

export const cite = (ref: string, quote: string, source: Citation["source"] = "file"): Citation => ({
  source,
  ref,
  quote,
});

/** A true finding about the nth fault of FAULTY_FILES. */
export function finding(nth = 0, changes: Partial<Finding> = {}): Finding {
  const [name, title, line] = TOPICS[nth] ?? TOPICS[0];
  return {
    key: `${name}-fault`,
    kind: "risk",
    title,
    observation: `In \`src/${name}.js\`: ${title.toLowerCase()}.`,
    theory: `Customers will notice the ${name} fault.`,
    probability: 0.5,
    suggestedAction: `Fix ${name} and add a test.`,
    supersedes: null,
    sensitive: false,
    citations: [cite(`src/${name}.js`, line)],
    test: null,
    ...changes,
  };
}

export const findings = (count: number) => Array.from({ length: count }, (_, nth) => finding(nth));

/** The model's final reply. */
export const plan = (...found: Finding[]) => json({ summary: "Read the payment code.", findings: found });
