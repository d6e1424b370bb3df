import { vi } from "vitest";

// Runs before each test file. Files share a worker, so what one has replaced would otherwise reach the next.
vi.unstubAllEnvs();
vi.unstubAllGlobals();
vi.restoreAllMocks();
vi.useRealTimers();
