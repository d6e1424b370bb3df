import { messageOf } from "../base/errors.ts";
import { environmentRedactor } from "../config/environment.ts";
import { printable, type Terminal } from "./terminal.ts";

// Apart from terminal.ts, because the redactor is slow to load.

/** How every command says that it cannot do its work. Returns the message, for whatever JSON the command prints. */
export function printFault(fault: unknown, { env, stderr }: Terminal): string {
  const redactor = environmentRedactor(env);
  // Twice, since taking a control code out may join two halves of a secret.
  const message = redactor.redact(printable(redactor.redact(messageOf(fault))));
  stderr.write(`error: ${message}\n`);
  return message;
}
