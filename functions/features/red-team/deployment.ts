import { readFileSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import type { Abi } from "viem";
import * as z from "zod";
import { AddressBook } from "../../adapters/chain/address-book.ts";
import { ADDRESS, NAME } from "../../adapters/chain/notation.ts";
import { findFiles } from "../../adapters/sandbox/collect.ts";
import { InputError } from "../../base/errors.ts";
import { tryParseJson } from "../../base/schema.ts";
import { decodeText } from "../../base/text.ts";
import { ATTACKERS } from "./attack.ts";

const MAX_DEPLOYMENT_BYTES = 64 * 2 ** 20;

const address = z.string().regex(ADDRESS);
const abiItems = z.array(z.looseObject({ type: z.string() }));
const abiSchema = z.custom<Abi>((value) => abiItems.safeParse(value).success);
const artifactSchema = z.union([abiSchema, z.object({ abi: abiSchema }).transform(({ abi }) => abi)]);

const entrySchema = z.union([
  address.transform((address) => ({ address, abi: undefined })),
  z.object({ address, abi: z.union([abiSchema, z.string()]).optional() }),
]);
const namesSchema = z.record(z.string(), z.unknown());

/** What `forge script --broadcast` leaves. A second contract of one name is `Name-2`. */
const broadcastSchema = z
  .object({
    transactions: z.array(
      z.object({ transactionType: z.string(), contractName: z.string().nullish(), contractAddress: address.nullish() }),
    ),
  })
  .transform(({ transactions }) => {
    const created = transactions.filter((each) => each.transactionType.startsWith("CREATE") && each.contractName);
    return Object.fromEntries(
      created.map(({ contractName: name, contractAddress }, place) => {
        const earlier = created.slice(0, place).filter((other) => other.contractName === name).length;
        return [earlier === 0 ? name : `${name}-${earlier + 1}`, contractAddress];
      }),
    );
  });

const fileSchema = z.union([
  broadcastSchema,
  z.object({ contracts: namesSchema }).transform(({ contracts }) => contracts),
  namesSchema,
]);

function readJsonFile<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size > MAX_DEPLOYMENT_BYTES) return undefined;
  return tryParseJson(decodeText(readFileSync(path)), schema);
}

interface DeploymentFiles {
  path: string;
  /** What messages call the file. */
  name: string;
  cwd: string;
  /** Folders or globs in which `NAME.json` holds the ABI of the contract `NAME`. */
  abis: readonly string[];
}

/** The names, addresses and ABIs that a deploy command left. */
export function readDeployment({ path, name: file, cwd, abis }: DeploymentFiles): AddressBook {
  const artifacts = findFiles(cwd, "artifact", abis);
  function abiOf(name: string, given: Abi | string | undefined): Abi | undefined {
    if (typeof given === "object") return given;
    const contract = name.replace(/^.*#|-\d+$/g, "");
    const found = given ?? artifacts.find((artifact) => basename(artifact.name) === `${contract}.json`)?.name;
    const abi = found === undefined ? undefined : readJsonFile(join(cwd, found), artifactSchema);
    if (given !== undefined && !abi) throw new InputError(`${file} names ${given} for ${name}, which holds no ABI.`);
    return abi;
  }

  const written: Record<string, unknown> = readJsonFile(resolve(cwd, path), fileSchema) ?? {};
  const entries = Object.entries(written).flatMap(([name, value]) => {
    const entry = entrySchema.safeParse(value).data;
    return entry && NAME.test(name) ? [{ name, address: entry.address, abi: abiOf(name, entry.abi) }] : [];
  });
  if (entries.length === 0) {
    throw new InputError(`${file} holds no addresses. The deploy command must write JSON like {"Vault": "0x…"} there.`);
  }
  const clash = entries.find(({ name }) => ATTACKERS.some((own) => own === name.toLowerCase()));
  if (clash) throw new InputError(`${file} uses the name ${clash.name}, which is one of Goblin's accounts. Rename it.`);
  return new AddressBook(entries);
}
