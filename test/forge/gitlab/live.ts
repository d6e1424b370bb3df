import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { afterAll, describe, expect, it, vi } from "vitest";
import { gitlabForge } from "../../../functions/adapters/forge/gitlab/forge.ts";
import { gitlabApi } from "../../../functions/adapters/forge/gitlab/project.ts";
import { MINUTE, systemClock } from "../../../functions/base/clock.ts";
import { httpClient } from "../../../functions/base/http.ts";
import { silentLog } from "../../../functions/base/log.ts";
import { ROLE } from "../../support/gitlab-state.ts";
import { codeContract } from "../code-contract.ts";
import { deliveryContract } from "../delivery-contract.ts";
import { pushToMain, scratchSettings } from "../live.ts";
import { trackerContract } from "../tracker-contract.ts";
import { disagreements, introspect } from "./schema.ts";

const { token, owner: group, url } = scratchSettings();
const PATIENTLY = { timeout: 2 * MINUTE, interval: 2000 };
const site = { clock: systemClock, log: silentLog };
const http = httpClient({ ...site, baseUrl: `${url}/api/v4`, credentials: { "private-token": token } });

async function api(method: "GET" | "POST" | "PUT" | "DELETE", path: string, json?: object, accept?: number[]) {
  return JSON.parse((await http.send({ method, path, json, accept })).body.toString() || "{}");
}

const { username } = await api("GET", "/user");
const { id: namespace_id } = await api("GET", `/groups/${encodeURIComponent(group)}`);
const made: string[] = [];
afterAll(() => Promise.all(made.map((root) => api("DELETE", root))));

async function create(at = "/projects") {
  const path = `goblin-test-${randomUUID()}`;
  const project = await api("POST", at, { name: path, path, namespace_id, visibility: "private" });
  const root = `/projects/${project.id}`;
  made.push(root);
  return { project, root, forge: gitlabForge({ ...site, url, token, repo: project.path_with_namespace }) };
}

const commit = (root: string, file_path: string) =>
  api("POST", `${root}/repository/commits`, {
    branch: "main",
    commit_message: "Add a file",
    actions: [{ action: "create", file_path, content: "x" }],
  });

it("has a GraphQL schema that the query and the stand-in agree with", async () => {
  expect(disagreements(await introspect(gitlabApi({ ...site, url, token })))).toEqual([]);
});

describe("as a tracker", () =>
  trackerContract(async () => ({
    tracker: (await create()).forge,
    async nextInstant() {
      // A note moves its issue's time only after a minute. The rest allows for clocks that differ.
      await setTimeout(MINUTE + 5000);
      const now = new Date().toISOString();
      await setTimeout(3000);
      return now;
    },
  })));

describe("as a code host", () =>
  codeContract(async (folder) => {
    const { project, root, forge } = await create();
    if (folder) pushToMain(folder, project.http_url_to_repo, `oauth2:${token}`);
    await vi.waitFor(async () => expect((await api("GET", root)).empty_repo).toBe(!folder), PATIENTLY);
    return forge;
  }));

describe("for delivery", () =>
  deliveryContract(async () => {
    const { project, root, forge } = await create();
    await commit(root, "README.md");
    return {
      forge,
      async protect(name) {
        await api("DELETE", `${root}/protected_branches/${name}`, undefined, [404]);
        await api("POST", `${root}/protected_branches`, {
          name,
          push_access_level: 0,
          merge_access_level: ROLE.developer,
        });
      },
      merge: (pull) => vi.waitFor(() => api("PUT", `${root}/merge_requests/${pull}/merge`), PATIENTLY),
      async pullFromFork() {
        const fork = await create(`${root}/fork`);
        await vi.waitFor(async () => expect((await api("GET", fork.root)).import_status).toBe("finished"), PATIENTLY);
        await commit(fork.root, "theirs.txt");
        const proposal = {
          title: "Theirs",
          source_branch: "main",
          target_branch: "main",
          target_project_id: project.id,
        };
        const { iid } = await api("POST", `${fork.root}/merge_requests`, proposal);
        await vi.waitFor(() => forge.pullRequest(iid), PATIENTLY);
        return { number: iid, author: username };
      },
      retitle: (issue) => api("PUT", `${root}/issues/${issue}`, { title: "Changed" }).then(() => username),
    };
  }));
