import * as z from "zod";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import type { ForgeOptions } from "../common/connection.ts";
import { isPlainPath } from "../common/parts.ts";
import { type GiteaApi, giteaApi } from "./api.ts";
import { account } from "./replies.ts";

export const descriptionReply = z.object({
  id: z.number(),
  full_name: z.string(),
  owner: account.extend({ visibility: z.string().optional() }),
  private: z.boolean().nullish(),
  permissions: z.object({ admin: z.boolean() }).nullish(),
  empty: z.boolean(),
  archived: z.boolean(),
  has_issues: z.boolean(),
  has_actions: z.boolean().optional(),
  external_tracker: z.object({}).nullish(),
  default_branch: z.string(),
});
type Description = z.infer<typeof descriptionReply>;

export interface GiteaRepository {
  options: ForgeOptions;
  name: string;
  api: GiteaApi;
  /** `/repos/owner/name` */
  root: string;
  /** Asked for once. */
  describe(): Promise<Description>;
}

export function openRepository(options: ForgeOptions): GiteaRepository {
  const name = options.repo;
  if (!/^[\w.-]+\/[\w.-]+$/.test(name) || !isPlainPath(name)) {
    throw new InputError("The repository must be written as owner/name, such as acme/shop.");
  }
  const api = giteaApi(options);
  const root = `/repos/${name}`;
  const describe = onceUnlessFailed(async () => {
    const found = await api.find({ path: root }, descriptionReply);
    if (found) return found;
    throw new PermanentError(
      `${api.webUrl} has no repository ${name} that the token can see. Check the name and the account's access.`,
    );
  });
  return { options, name, api, root, describe };
}
