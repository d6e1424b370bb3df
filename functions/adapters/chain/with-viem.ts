import { codeOf, InputError, messageOf } from "../../base/errors.ts";

/** Imports code that needs viem, which is an optional peer of the package. */
export async function withViem<T>(load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (codeOf(error) !== "ERR_MODULE_NOT_FOUND" || !messageOf(error).includes("'viem'")) throw error;
    throw new InputError(
      "Work on a chain needs viem, which is not installed. Add it beside Goblin: npm install viem (with -g, if Goblin is global)",
    );
  }
}
