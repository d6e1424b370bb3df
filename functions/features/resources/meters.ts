import { statfs } from "node:fs/promises";
import pMap from "p-map";
import * as z from "zod";
import type { CiQueue } from "../../adapters/forge/delivery.ts";
import type { Forge } from "../../adapters/forge/forge.ts";
import { readJson } from "../../adapters/store/json.ts";
import { DAY, utcDay } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { type Http, httpClient } from "../../base/http.ts";
import { dollars } from "../../base/money.ts";
import { tryParseJson } from "../../base/schema.ts";
import { WOODPECKER_TOKEN } from "../../config/secrets.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { runResultSchema } from "../../engine/result.ts";
import { daySpendSchema, totalUsd } from "../../engine/spending.ts";
import type { RunInfo, Services } from "../../engine/step.ts";
import type { ResourcesSettings } from "./settings.ts";

/** Woodpecker's largest page. */
const NEWEST_PIPELINES = 50;

type Threshold = Exclude<keyof ResourcesSettings, "woodpecker_url">;

/** A figure, or why there is none to read. */
export type Measurement = { value: number; note?: string } | { notConfigured: string };

export interface Meter {
  name: string;
  unit: string;
  /** A name that starts with `min` is a floor, and any other a ceiling. */
  threshold: Threshold;
  read(): Promise<Measurement>;
}

interface LocalMachine {
  stateFolder: string;
  machine: { freeMemoryMb(): number };
}

interface MeterSources {
  /** Undefined on AWS, where `deployed` takes its place. */
  local: LocalMachine | undefined;
  deployed: (() => Promise<Meter[]>) | undefined;
  fleetDayUsd: number | undefined;
  woodpeckerUrl: string | undefined;
  forge(): Promise<Forge>;
  secret(name: string): Promise<string>;
}

/** The machine's own figures locally, the deployment's on AWS, and the project's in both. */
export async function openMeters(context: RunInfo & Services, sources: MeterSources): Promise<Meter[]> {
  const { project, clock, log, signal } = context;
  const { local, woodpeckerUrl } = sources;
  const none = (reason: string): CiQueue => ({ available: false, reason });

  async function woodpecker(): Promise<CiQueue> {
    if (!woodpeckerUrl || !project.forge) return none("It needs woodpecker_url, and a repository on a forge.");
    // A public repository needs no token.
    const token = await sources.secret(WOODPECKER_TOKEN).catch((error: unknown) => {
      if (!(error instanceof PermanentError)) throw error;
    });
    const credentials = token ? { authorization: `Bearer ${token}` } : undefined;
    return woodpeckerQueue(
      httpClient({ baseUrl: woodpeckerUrl.replace(/(\/api)?\/*$/, ""), credentials, clock, log, signal }),
      project.forge.repo,
    );
  }

  return [
    ...(local ? machineMeters(local) : ((await sources.deployed?.()) ?? [])),
    ...storeMeters(context, sources.fleetDayUsd),
    queueMeter("forge CI queue", async () =>
      project.forge ? (await sources.forge()).ciQueue() : none("The project has no forge."),
    ),
    queueMeter("Woodpecker queue", woodpecker),
  ];
}

async function freeDisk(folder: string): Promise<Measurement> {
  const { bavail, bfree, blocks, bsize } = await statfs(folder);
  // As df counts: blocks that are kept for root are neither used nor free.
  return { value: (100 * bavail) / (blocks - bfree + bavail), note: `${((bavail * bsize) / 2 ** 30).toFixed(1)} GB` };
}

function machineMeters({ stateFolder, machine }: LocalMachine): Meter[] {
  return [
    { name: "free disk", unit: "%", threshold: "min_free_disk_percent", read: () => freeDisk(stateFolder) },
    {
      name: "free memory",
      unit: "MB",
      threshold: "min_free_memory_mb",
      read: async () => ({ value: Math.floor(machine.freeMemoryMb()) }),
    },
  ];
}

/** The higher of today and yesterday: early in the morning, today has hardly begun. */
async function budgetUsed(
  { store, clock }: Services,
  { scope, capUsd, setting }: { scope: string; capUsd: number | undefined; setting: string },
): Promise<Measurement> {
  const days = [0, DAY].map((ago) => utcDay(new Date(clock.now().getTime() - ago)));
  const spent = await Promise.all(days.map((day) => readJson(store, keys.spend(scope, day), daySpendSchema)));
  const usd = Math.max(...spent.map((day) => (day ? totalUsd(day) : 0)));
  if (!capUsd)
    return {
      notConfigured:
        scope === FLEET ? `${setting} is not set.` : `${dollars(usd)} was spent in a day, and ${setting} is not set.`,
    };
  return { value: (100 * usd) / capUsd, note: `${dollars(usd)} of $${capUsd}` };
}

async function brokenRuns({ store, clock, project, formula }: RunInfo & Services): Promise<Measurement> {
  const since = clock.now().getTime() - DAY;
  const recent = (await store.list(keys.runs(project.name))).filter(
    ({ modifiedAt }) => Date.parse(modifiedAt) >= since,
  );
  const records = await pMap(recent, ({ key }) => readJson(store, key, runResultSchema), { concurrency: 8 });
  // Counting its own would keep one bad snapshot failing the next for a day.
  const broken = records.filter((record) => record?.outcome === "error" && record.formula !== formula.name);
  return { value: broken.length, note: broken.at(-1) && `the latest is ${broken.at(-1)?.runId}` };
}

/** What the store knows, wherever Goblin runs. */
function storeMeters(context: RunInfo & Services, fleetDayUsd: number | undefined): Meter[] {
  const { name, dayUsd } = context.project;
  const budget = { unit: "% of the day's budget", threshold: "max_budget_percent" } as const;
  return [
    {
      name: "model spend",
      ...budget,
      read: () => budgetUsed(context, { scope: name, capUsd: dayUsd, setting: "day_usd" }),
    },
    {
      name: "fleet model spend",
      ...budget,
      read: () => budgetUsed(context, { scope: FLEET, capUsd: fleetDayUsd, setting: "fleet_day_usd" }),
    },
    { name: "broken runs", unit: "in 24 hours", threshold: "max_broken_runs", read: () => brokenRuns(context) },
  ];
}

function queueMeter(name: string, ask: () => Promise<CiQueue>): Meter {
  async function read(): Promise<Measurement> {
    const queue = await ask();
    return queue.available
      ? { value: queue.waiting, note: `${queue.running} running` }
      : { notConfigured: queue.reason };
  }
  return { name, unit: "waiting", threshold: "max_ci_waiting", read };
}

/** The repository's own pipelines, since only an administrator may see the server's queue. */
async function woodpeckerQueue(http: Http, repo: string): Promise<CiQueue> {
  async function get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const reply = tryParseJson((await http.send({ path })).body.toString(), schema);
    if (reply === undefined)
      throw new PermanentError("The server does not answer as Woodpecker 1 or later does. Check woodpecker_url.");
    return reply;
  }
  const { id } = await get(`/api/repos/lookup/${repo}`, z.object({ id: z.number() }));
  const pipelines = await get(
    `/api/repos/${id}/pipelines?perPage=${NEWEST_PIPELINES}`,
    z.array(z.object({ status: z.string() })).nullable(),
  );
  const count = (wanted: string): number => (pipelines ?? []).filter(({ status }) => status === wanted).length;
  return { available: true, waiting: count("pending"), running: count("running") };
}
