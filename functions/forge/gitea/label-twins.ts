import { z } from "zod";
import type { NewLabel } from "../forge.ts";
import { listOf } from "./replies.ts";
import type { Repository } from "./repository.ts";

const labelPage = listOf(z.object({ id: z.number(), name: z.string(), description: z.string().nullish() }));
const issuePage = listOf(z.object({ number: z.number(), labels: listOf(z.object({ id: z.number() })) }));

/** Gitea lets a name be used twice. Each later copy that Goblin made hands its issues to the oldest, and is deleted. */
export async function mergeLabelTwins({ api, root }: Repository, wanted: readonly NewLabel[]): Promise<void> {
  const labels = await api.list({ path: `${root}/labels` }, { page: labelPage, identify: ({ id }) => id });
  const merges = wanted.flatMap(({ name, description }) => {
    const [kept, ...later] = labels.filter((label) => label.name === name).sort((a, b) => a.id - b.id);
    if (!kept) return [];
    return later.filter((label) => label.description === description).map((twin) => ({ twin, kept }));
  });
  if (merges.length === 0) return;

  // Gitea filters by a label's name, and wrongly when two share it, so every issue and pull request is listed.
  const request = { path: `${root}/issues`, query: { state: "all" } };
  const issues = await api.list(request, { page: issuePage, identify: ({ number }) => number });
  for (const { twin, kept } of merges) {
    for (const { number } of issues.filter((issue) => issue.labels.some(({ id }) => id === twin.id))) {
      const path = `${root}/issues/${number}/labels`;
      await api.send({ method: "POST", path, json: { labels: [kept.id] }, repeatable: true });
    }
    await api.send({ method: "DELETE", path: `${root}/labels/${twin.id}`, accept: [404], repeatable: true });
  }
}
