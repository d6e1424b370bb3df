import type { Model } from "../agent/model.ts";
import type { Tool } from "../agent/tool.ts";
import type { Rpc } from "../chain/rpc.ts";
import type { Project } from "../config/config.ts";
import type { Checkouts } from "../evaluator/checkouts.ts";
import type { Meter } from "../evaluator/resources.ts";
import type { Forge, Tracker } from "../forge/forge.ts";
import type { Formula } from "../formula/formula.ts";
import type { Launcher } from "../launcher/launcher.ts";
import type { LogSource } from "../logs/logs.ts";
import type { ModelAccess } from "../redteam/order.ts";
import type { RepoSource } from "../repo/repo.ts";
import type { VulnerabilityDatabase } from "../research/osv.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";

/** Everything outside the store that a step can touch. Each is built when it is first asked for. */
export interface Ports {
  /** Needs the project's forge token. */
  tracker(): Promise<Tracker>;
  /** Needs the project's forge token, unless the code is on this machine. */
  repo(): Promise<{ main: RepoSource; ops: (RepoSource & { isOpenToAll(): Promise<boolean> }) | undefined }>;
  /** Needs the project's forge token, unless the code is on this machine. */
  checkouts(): Promise<Checkouts>;
  /** Runs the project's commands: in a local process, or in the formula's build. */
  sandbox(): Promise<Sandbox>;
  /** Needs the model key. Undefined when the run is to use no model. */
  model(): Promise<Model | undefined>;
  /** Tools that look outside the project. Needs the model key. */
  research(): Promise<{ web: Tool[]; markets: Tool[]; vulnerabilities: VulnerabilityDatabase }>;
  /** Undefined when the project names no agent logs. */
  logs(): Promise<LogSource | undefined>;
  /** The formulas that an action may name for this project. */
  experiments(): Promise<Formula[]>;
  /** For pull requests, statuses and commits. Undefined when issues are kept in a folder. Needs the forge token. */
  forges(): Promise<{ main: Forge; ops: Forge | undefined } | undefined>;
  /** What the project could run out of. Needs the forge token. */
  meters(woodpeckerUrl: string | undefined): Promise<Meter[]>;
  /** For a job that calls the model itself, with the key in this secret. Undefined when the run is to use no model. */
  jobModel(secret: string): Promise<ModelAccess | undefined>;
  /** A node of a live chain, whose address is in this secret. */
  rpc(options: { secret: string; batchSize: number }): Promise<Rpc>;
  /** Starts the dispatchable formulas. */
  launcher(): Promise<Launcher>;
  /** The projects whose actions this run polls. Needs every forge token. */
  fleet(): Promise<Member[]>;
}

export interface Member {
  project: Project;
  ports: Pick<Ports, "tracker" | "forges" | "experiments">;
}

export type PortName = keyof Ports;
