import * as config from "../../functions/config/deployment.ts";
import { registry as kinds } from "../../functions/host/registry.ts";

// The loaders of config, given Goblin's own kinds of step.

export const loadDeployment = (options) => config.loadDeployment({ kinds, ...options });
export const loadLocalDeployment = (options) => config.loadLocalDeployment({ kinds, ...options });
export const validateFiles = (paths, options) => config.validateFiles(paths, { kinds, ...options });
