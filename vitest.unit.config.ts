import { defineConfig } from "vitest/config";
import whole from "./vitest.config.ts";

/** The tests that need no service and no build. */
export default defineConfig({
  test: {
    ...whole.test,
    exclude: ["test/fixtures/**", "test/e2e/**", "**/*.integration.test.ts"],
    globalSetup: [],
    // The source has no module-level state, and loading it afresh for each file would take longer than the tests do.
    isolate: false,
  },
});
