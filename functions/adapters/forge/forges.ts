import type { Connection, ForgeOptions } from "./common/connection.ts";
import type { ListedRepository } from "./delivery.ts";
import type { Forge } from "./forge.ts";

interface BackEnd {
  connect(options: ForgeOptions): Forge;
  /** Every repository of an organisation, or of a GitLab group, that the token can see. */
  listRepositories(options: Connection & { org: string }): Promise<ListedRepository[]>;
}

/** By the name that `api` has in goblin.toml. A run loads only the one that it uses. */
export const FORGES: Record<"gitea" | "github" | "gitlab", () => Promise<BackEnd>> = {
  gitea: async () => {
    const { giteaForge, giteaRepositories } = await import("./gitea/forge.ts");
    return { connect: giteaForge, listRepositories: giteaRepositories };
  },
  github: async () => {
    const { githubForge, githubRepositories } = await import("./github/forge.ts");
    return { connect: githubForge, listRepositories: githubRepositories };
  },
  gitlab: async () => {
    const { gitlabForge, gitlabRepositories } = await import("./gitlab/forge.ts");
    return { connect: gitlabForge, listRepositories: gitlabRepositories };
  },
};
