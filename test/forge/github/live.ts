import { randomUUID } from "node:crypto";
import { afterAll, describe } from "vitest";
import { addressesOf } from "../../../functions/adapters/forge/github/api.ts";
import { githubForge } from "../../../functions/adapters/forge/github/forge.ts";
import { systemClock as clock } from "../../../functions/base/clock.ts";
import { httpClient } from "../../../functions/base/http.ts";
import { silentLog as log } from "../../../functions/base/log.ts";
import { commitFiles, tempFolder } from "../../support/files.ts";
import { codeContract } from "../code-contract.ts";
import { deliveryContract } from "../delivery-contract.ts";
import { pushToMain, scratchSettings } from "../live.ts";
import { trackerContract } from "../tracker-contract.ts";

const { token, owner: org, url } = scratchSettings();
const { web, rest } = addressesOf({ url });
const http = httpClient({ baseUrl: rest, credentials: { authorization: `Bearer ${token}` }, clock, log });

/** GitHub shows some changes late. */
const settle = () => clock.sleep(3000);

async function change(method: "POST" | "PUT" | "PATCH", path: string, json: object) {
  const { body } = await http.send({ method, path, json });
  await settle();
  return JSON.parse(body.toString());
}

const made: string[] = [];
afterAll(async () => {
  for (const repo of made.reverse()) await http.send({ method: "DELETE", path: `/repos/${repo}` });
});

async function scratch(folder?: string) {
  const { full_name: repo } = await change("POST", `/orgs/${org}/repos`, { name: `goblin-contract-${randomUUID()}` });
  made.push(repo);
  if (folder) {
    pushToMain(folder, `${web}/${repo}.git`, `x-access-token:${token}`);
    await settle();
  }
  return { root: `/repos/${repo}`, forge: githubForge({ url, repo, token, clock, log }) };
}

describe("GitHub as a tracker", () =>
  trackerContract(async () => ({
    tracker: (await scratch()).forge,
    async nextInstant() {
      await settle();
      const instant = clock.now().toISOString();
      await settle();
      return instant;
    },
  })));

describe("GitHub as a code host", () => codeContract(async (folder) => (await scratch(folder)).forge));

describe("delivery on GitHub", () =>
  deliveryContract(async () => {
    const folder = tempFolder();
    commitFiles(folder, { "README.md": "# Shop" });
    const { root, forge } = await scratch(folder);
    const { login } = JSON.parse((await http.send({ path: "/user" })).body.toString());
    const protection = {
      required_status_checks: null,
      enforce_admins: true,
      required_pull_request_reviews: { required_approving_review_count: 0 },
      restrictions: null,
    };
    return {
      forge,
      protect: (branch) => change("PUT", `${root}/branches/${branch}/protection`, protection),
      merge: (number) => change("PUT", `${root}/pulls/${number}/merge`, {}),
      async pullFromFork() {
        const { full_name: fork } = await change("POST", `${root}/forks`, {});
        made.push(fork);
        await change("PUT", `/repos/${fork}/contents/theirs.txt`, { message: "Theirs", content: btoa("x") });
        const { number } = await change("POST", `${root}/pulls`, {
          title: "Theirs",
          head: `${login}:main`,
          base: "main",
        });
        return { number, author: login };
      },
      retitle: (number) => change("PATCH", `${root}/issues/${number}`, { title: "Retitled" }).then(() => login),
    };
  }));
