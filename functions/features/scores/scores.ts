import { join } from "node:path";
import pMap from "p-map";
import type { Tracker } from "../../adapters/forge/forge.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import type { Project } from "../../config/config.ts";
import type { Clients } from "../../host/clients.ts";
import { connectForge } from "../../host/forge.ts";
import { type History, readHistory } from "../../issues/history.ts";
import { loadMirror, syncMirror } from "../../issues/mirror.ts";
import { type ForecastScore, readQuestions, type StandingQuestion, scoreForecasts } from "../forecast/questions.ts";
import { type Resolver, resolveByMarket } from "../forecast/resolve.ts";
import { type Score, type Scorecard, scoreHistories, scoreHistory } from "./scorecard.ts";

const PROJECTS_AT_ONCE = 4;

async function trackerOf(host: Clients, project: Project): Promise<Tracker> {
  const { local, clock, log, redactor } = host;
  const secret = (name: string): Promise<string> => host.secret(name);
  if (project.forge) return connectForge(project.forge, { secret, clock, log, redactor });
  if (!local) throw new InputError(`Project ${project.name} has no forge. Set its repo in goblin.toml.`);
  const { folderTracker } = await import("../../adapters/forge/folder/tracker.ts");
  return folderTracker({ folder: join(local.stateFolder, project.name, "issues"), clock });
}

export function resolverOf({ store, clock, endpoints }: Clients): Resolver {
  return {
    store,
    clock,
    markets: async (market, signal) =>
      (await import("../../host/markets.ts")).marketsAt(endpoints.research, clock)(market, signal),
  };
}

async function historyOf(
  host: Clients,
  project: Project,
  offline: boolean,
): Promise<Pick<ProjectFacts, "history" | "isStale" | "faults">> {
  const place = { ...host, project };
  const stored = await loadMirror(place).catch(() => undefined);
  // A project may have been pointed at another repository since.
  const source = project.forge ? `${project.forge.url}/${project.forge.repo}` : "folder";
  // An operator of a deployment may know no more of a project than its name.
  const isOnlyNamed = !host.local && !project.forge;
  const isKnown = stored !== undefined && (stored.source === source || isOnlyNamed);
  const trusted = (isOnlyNamed && stored?.trusted) || project.trusted;
  const stale = (faults: string[]) => ({
    history: isKnown ? readHistory(stored, trusted) : undefined,
    isStale: true,
    faults,
  });
  if (!host.local && (offline || !project.forge)) return stale(isKnown ? [] : ["No run has read its forge yet."]);
  if (offline && project.forge) return stale(isKnown ? [] : ["Its forge has never been read. Leave out --offline."]);
  try {
    const mirror = await syncMirror(place, await trackerOf(host, project), stored);
    return { history: readHistory(mirror, project.trusted), isStale: false, faults: [] };
  } catch (error) {
    return stale([messageOf(error)]);
  }
}

/** A project's questions, after each open one's market has been asked. A market that cannot be asked is a fault. */
export async function questionsOf(
  host: Clients,
  project: string,
  offline: boolean,
): Promise<Pick<ProjectFacts, "questions" | "faults">> {
  const faults: string[] = [];
  const ask = (question: StandingQuestion): Promise<StandingQuestion> =>
    resolveByMarket(resolverOf(host), question).catch((error: unknown) => {
      faults.push(`Forecast ${question.id} stays open: ${messageOf(error)}`);
      return question;
    });
  const stored = await readQuestions({ store: host.store, project });
  return { questions: offline ? stored : await pMap(stored, ask, { concurrency: PROJECTS_AT_ONCE }), faults };
}

/** Brings every project of a host up to date. One that cannot be read has faults, and does not stop the others. */
export function readFacts(
  host: Clients,
  { offline = false }: { offline?: boolean | undefined } = {},
): Promise<ProjectFacts[]> {
  async function read(project: Project): Promise<ProjectFacts> {
    const issues = await historyOf(host, project, offline);
    const { questions, faults } = await questionsOf(host, project.name, offline).catch((error: unknown) => {
      return { questions: [], faults: [messageOf(error)] };
    });
    const all = [...new Set([...issues.faults, ...faults])].map((fault) => host.redactor.redact(fault));
    return { name: project.name, ...issues, questions, faults: all };
  }
  return pMap(host.deployment.config.projects, read, { concurrency: PROJECTS_AT_ONCE });
}

/** What is known of one project. */
export interface ProjectFacts {
  name: string;
  /** Undefined when neither the forge nor a mirror of it could be read. */
  history: History | undefined;
  /** Whether `history` comes from the mirror without the forge having been asked, or having answered. */
  isStale: boolean;
  questions: StandingQuestion[];
  /** What could not be read, each as a sentence. */
  faults: string[];
}

export type ProjectHealth = Pick<ProjectFacts, "name" | "isStale" | "faults">;

/** What `goblin score --json` prints. The figures at the top are of all the projects together. */
export interface Scores extends Score {
  schemaVersion: 1;
  forecasts: ForecastScore;
  projects: (ProjectHealth & Scorecard)[];
}

export function scoreProjects(projects: readonly ProjectFacts[]): Scores {
  const total = scoreHistories(projects.map(({ history }) => history?.predictions ?? []));
  return {
    schemaVersion: 1,
    ...total,
    forecasts: scoreForecasts(projects.flatMap(({ questions }) => questions)),
    projects: projects.map(({ name, history, isStale, faults }) => {
      const own = projects.length === 1 ? total : scoreHistory(history?.predictions ?? []);
      const { predictions, truth, unsettled, usefulness } = own;
      return { name, isStale, faults, predictions, truth, unsettled, usefulness };
    }),
  };
}
