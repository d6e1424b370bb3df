import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";

// secretlint's engine is asynchronous, and obeys a `secretlint-disable` in the text, which anyone may have written.
// Its rules are plain functions, so they are run without it.

/** These report a whole address or the wrong range, miss a key that is cut off, or open files. */
const UNSUITED = /-rule-(?:aws|basicauth|database-connection-string|privatekey|gcp)$/;
/** Every token has such a run. Most strings in JSON have none, and are spared the rules. */
const LONG_RUN = /[\w+/-]{20}/;

export type Span = readonly [start: number, end: number];

/** Where the text holds a token that secretlint knows by its shape. */
export function spansByRule(text: string): Span[] {
  if (!LONG_RUN.test(text)) return [];
  const found: Span[] = [];
  const context: SecretLintRuleContext = {
    sharedOptions: {},
    createTranslator: () => () => ({ message: "", messageId: "", data: undefined }),
    report: ({ range }) => void found.push(range),
    ignore: () => {},
  };
  // With no path, the rule for npm takes the text for a package.json.
  const source = { content: text, filePath: "text" } as SecretLintSourceCode;
  for (const { meta, create } of rules) {
    if (meta.type === "scanner" && !UNSUITED.test(meta.id)) void create(context, {}).file?.(source);
  }
  return found;
}
