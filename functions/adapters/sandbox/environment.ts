import { mentionsSecret, tokenSpans } from "../../base/secrets.ts";

export type HostEnvironment = Readonly<Record<string, string | undefined>>;

/** Goblin's own settings and credentials, which no setting lets through. */
const GOBLINS_OWN =
  /^(?:ANTHROPIC_|CODEBERG_|FORGE_|MATRIX_|GOBLIN_|CODEBUILD_|AWS_(?!(?:DEFAULT_)?REGION$|EC2_METADATA_DISABLED$))/;

/** Ways to reach a credential, whose names do not say so. */
const WAY_TO_CREDENTIAL = /ASKPASS|^GIT_CONFIG|^(?:BASH_)?ENV$/i;

/** These would point git, npm or the shell back at the folder that Goblin was started in. */
const STARTING_PLACE =
  /^(?:GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|\w*OBJECT_DIRECTOR\w+)|(?:OLD)?PWD|INIT_CWD|npm_(?:package_.*|lifecycle_.*|config_local_prefix))$/;

// A shorter value turns up in others by chance.
const MIN_SECRET_LENGTH = 8;

interface SecretFilter {
  secretNames: readonly string[];
  /** The project's own, whose names need not look like a secret's. */
  projectSecrets?: readonly string[] | undefined;
  passEnv: readonly string[];
}

/** Tells whether a variable is one of these secrets, or holds a copy of one. */
function holderOf(env: HostEnvironment, isSecret: (name: string) => boolean): (name: string) => boolean {
  const secrets = Object.entries(env)
    .flatMap(([name, value = ""]) => (isSecret(name) ? [value.trim()] : []))
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, encodeURIComponent(secret)]);
  return (name) => isSecret(name) || secrets.some((secret) => env[name]?.includes(secret));
}

/** The host's environment without Goblin's secrets, whatever other variable holds a copy of one. */
export function scriptEnvironment(
  env: HostEnvironment,
  { secretNames, projectSecrets = [], passEnv }: SecretFilter,
): Record<string, string> {
  const isGoblins = holderOf(
    env,
    (name) => secretNames.includes(name) || (GOBLINS_OWN.test(name) && mentionsSecret(name)),
  );
  const isProjects = holderOf(env, (name) => projectSecrets.includes(name));

  const allowed: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined || isGoblins(name) || GOBLINS_OWN.test(name) || STARTING_PLACE.test(name)) continue;
    const isCredential = mentionsSecret(name) || WAY_TO_CREDENTIAL.test(name) || tokenSpans(value).length > 0;
    if (passEnv.includes(name) || !(isCredential || isProjects(name))) allowed[name] = value;
  }
  return allowed;
}
