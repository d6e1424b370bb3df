import { execFileSync } from "node:child_process";

export function scratchSettings() {
  const { SCRATCH_FORGE: forge = "", SCRATCH_TOKEN: token, SCRATCH_OWNER: owner, SCRATCH_URL } = process.env;
  if (!["github", "gitlab"].includes(forge) || !token || !owner) {
    throw new Error("Set SCRATCH_FORGE (github or gitlab), SCRATCH_OWNER and SCRATCH_TOKEN. See CONTRIBUTING.md.");
  }
  return { forge, token, owner, url: (SCRATCH_URL || `https://${forge}.com`).replace(/\/+$/, "") };
}

/** `login` is `name:token`. It goes in the environment, so that it is in no command line and no error. */
export function pushToMain(folder: string, address: string, login: string) {
  const header = { GIT_CONFIG_KEY_0: "http.extraHeader", GIT_CONFIG_VALUE_0: `Authorization: Basic ${btoa(login)}` };
  const env = { ...process.env, GIT_CONFIG_COUNT: "1", ...header };
  execFileSync("git", ["push", "-q", address, "HEAD:refs/heads/main"], { cwd: folder, env });
}
