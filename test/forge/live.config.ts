import { defineConfig } from "vitest/config";
import { scratchSettings } from "./live.ts";

// The contract suites on a real forge. CONTRIBUTING.md says how to run them.
export default defineConfig({
  test: { include: [`test/forge/${scratchSettings().forge}/live.ts`], testTimeout: 300_000, hookTimeout: 300_000 },
});
