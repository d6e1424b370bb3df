import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/fixtures/**"],
    globalSetup: ["test/support/global-setup.ts"],
    // The slow tests mostly wait for servers, so a core is not kept free.
    maxWorkers: Math.min(8, availableParallelism() + 1),
    // A client that a test forgets to point at a local server must still reach no real one.
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_ENDPOINT_URL: "http://127.0.0.1:9",
      AWS_ACCESS_KEY_ID: "dummy",
      AWS_SECRET_ACCESS_KEY: "dummy",
    },
    // The source has no module-level state, and loading it afresh for each file would take longer than most tests do.
    isolate: false,
    setupFiles: ["test/support/reset.ts"],
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
