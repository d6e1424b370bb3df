import { protocolSettings } from "../evaluator/protocol-settings.ts";
import { resourcesSettings, WOODPECKER_TOKEN } from "../evaluator/resources-settings.ts";
import { scriptSettings } from "../evaluator/script-settings.ts";
import { redTeamSettings } from "../redteam/settings.ts";
import { RESEARCH_KEYS } from "../research/keys.ts";
import { defineKind, type Kind } from "./kind.ts";
import { agentSettings, forecastSettings, predictorSettings } from "./settings.ts";

/** Every kind of step. A kind's code is loaded only when a step of that kind runs. */
export const registry: readonly Kind[] = [
  defineKind({ name: "preflight", ports: ["tracker", "repo"], load: () => import("./preflight.ts") }),
  defineKind({
    name: "find-weakness-and-act",
    settings: predictorSettings,
    ports: ["tracker", "repo", "model", "research", "logs", "experiments", "launcher"],
    secrets: RESEARCH_KEYS,
    lambda: { memoryMb: 1024, timeoutSeconds: 900 },
    load: () => import("./find-weakness-and-act.ts"),
  }),
  defineKind({
    name: "agent",
    settings: agentSettings,
    ports: ["tracker", "repo", "model", "research", "logs"],
    secrets: RESEARCH_KEYS,
    lambda: { memoryMb: 1024, timeoutSeconds: 900 },
    load: () => import("./agent.ts"),
  }),
  defineKind({
    name: "forecast",
    settings: forecastSettings,
    ports: ["model", "research"],
    secrets: RESEARCH_KEYS,
    lambda: { memoryMb: 512, timeoutSeconds: 900 },
    load: () => import("./forecast.ts"),
  }),
  defineKind({
    name: "script",
    settings: scriptSettings,
    ports: ["checkouts", "sandbox"],
    lambda: { memoryMb: 1024, timeoutSeconds: 900 },
    cleansUp: true,
    load: () => import("./script.ts"),
  }),
  defineKind({
    name: "resources",
    settings: resourcesSettings,
    ports: ["meters"],
    secrets: [WOODPECKER_TOKEN],
    lambda: { memoryMb: 512, timeoutSeconds: 300 },
    load: () => import("./resources.ts"),
  }),
  defineKind({
    name: "red-team",
    settings: redTeamSettings,
    ports: ["checkouts", "sandbox", "jobModel"],
    lambda: { memoryMb: 1024, timeoutSeconds: 900 },
    cleansUp: true,
    load: () => import("./red-team.ts"),
  }),
  defineKind({ name: "promote-attacks", ports: ["forges"], load: () => import("./promote-attacks.ts") }),
  defineKind({
    name: "protocol",
    settings: protocolSettings,
    ports: ["rpc"],
    lambda: { memoryMb: 512, timeoutSeconds: 900 },
    load: () => import("./protocol.ts"),
  }),
  defineKind({
    name: "deliver",
    ports: ["tracker", "forges", "repo"],
    cleansUp: true,
    hearsOfFaults: true,
    load: () => import("./deliver.ts"),
  }),
  defineKind({
    name: "dispatch",
    ports: ["fleet", "launcher"],
    fleetWide: true,
    lambda: { memoryMb: 512, timeoutSeconds: 540 },
    load: () => import("./dispatch.ts"),
  }),
];
