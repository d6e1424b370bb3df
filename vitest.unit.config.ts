import { defineConfig } from "vitest/config";
import whole from "./vitest.config.ts";

/** The tests that need no service and no build. */
export default defineConfig({
  test: {
    ...whole.test,
    exclude: ["test/fixtures/**", "test/e2e/**", "**/*.integration.test.ts"],
    globalSetup: [],
  },
});
