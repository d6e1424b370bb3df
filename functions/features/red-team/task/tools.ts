import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Abi } from "viem";
import * as z from "zod";
import { signatureOf } from "../../../adapters/chain/abi.ts";
import { targetSchema } from "../../../adapters/chain/notation.ts";
import { quantitySchema } from "../../../adapters/chain/rpc.ts";
import { pathMatcher } from "../../../adapters/repo/match.ts";
import type { Repo } from "../../../adapters/repo/repo.ts";
import { runAside, type Workplace } from "../../../adapters/sandbox/task.ts";
import { fromLine, page } from "../../../agent/page.ts";
import { defineTool, type Tool } from "../../../agent/tool.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import type { Redactor } from "../../../base/redact.ts";
import { tryParseJson } from "../../../base/schema.ts";
import { ATTACKERS, advanceSchema, deploySchema, sendSchema } from "../attack.ts";
import type { LocalChain } from "./local-chain.ts";
import type { Session } from "./session.ts";

export function sourceTool(repo: Repo, redactor: Redactor): Tool {
  return defineTool({
    name: "read_source",
    description: "Read a file of the project, or list the files under a folder or a glob such as **/*.sol.",
    input: z.object({ path: z.string(), from: fromLine }),
    async run({ path, from }) {
      const file = await repo.read(path);
      if (file.status === "withheld") throw new InputError(`${path} exists but is never read: ${file.reason}.`);
      if (file.status === "text") return page(redactor.redact(file.text).split("\n"), { from, numbered: true });
      const paths = repo.files.map((each) => each.path).filter(pathMatcher(path));
      return paths.length > 0 ? page(paths, { from }) : `Nothing matches ${path}.`;
    },
  });
}

type Compile = (source: string, contract: string) => Promise<{ abi: Abi; bytecode: string }>;

const outputSchema = z.object({
  errors: z.array(z.object({ severity: z.string(), formattedMessage: z.string() })).default([]),
  contracts: z
    .record(
      z.string(),
      z.record(
        z.string(),
        z.object({ abi: z.custom<Abi>(Array.isArray), evm: z.object({ bytecode: z.object({ object: z.string() }) }) }),
      ),
    )
    .default({}),
});

/** The source goes to the compiler in a file, and never into its command. */
export function solidityCompiler(place: Workplace, solc: string): Compile {
  const env = { SOLC_INPUT: join(place.work, "solc-input.json"), SOLC_OUTPUT: join(place.work, "solc-output.json") };
  return async (content, contract) => {
    // An import would have the compiler read a file of this machine, and quote it in its errors.
    if (/\bimport\b/.test(content)) throw new InputError('The word "import" is refused. Declare what you need inline.');
    const settings = {
      optimizer: { enabled: true },
      outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } },
    };
    const input = { language: "Solidity", sources: { "Helper.sol": { content } }, settings };
    writeFileSync(env.SOLC_INPUT, JSON.stringify(input));
    rmSync(env.SOLC_OUTPUT, { force: true });
    const script = `${solc.trim()} --standard-json <"$SOLC_INPUT" >"$SOLC_OUTPUT"`;
    const { code, lastLine } = await runAside(place, { what: "The compiler", script, env });
    // solcjs prints a notice first.
    const printed = existsSync(env.SOLC_OUTPUT) ? readFileSync(env.SOLC_OUTPUT, "utf8") : "";
    const output = tryParseJson(printed.slice(printed.indexOf("{")), outputSchema);
    if (!output) throw new PermanentError(`The compiler exited ${code} with no output. ${lastLine}`);
    const errors = output.errors.filter(({ severity }) => severity === "error");
    if (errors.length > 0) throw new InputError(errors.map((error) => error.formattedMessage).join("\n"));
    const compiled = new Map(Object.entries(output.contracts["Helper.sol"] ?? {})).get(contract);
    if (!compiled?.evm.bytecode.object) throw new InputError(`The source has no contract ${contract} to deploy.`);
    return { abi: compiled.abi, bytecode: `0x${compiled.evm.bytecode.object}` };
  };
}

const common = {
  from: z.enum(ATTACKERS).optional().describe("attacker by default."),
  // Not the recursive schema, which not every model's API takes.
  args: z
    .array(z.unknown())
    .optional()
    .describe('Integers as strings, like "1e18". A name stands for its address. A tuple is a list.'),
  value: z.string().optional().describe('In wei, or like "1.5 ether".'),
};

const callInput = z.strictObject({
  ...common,
  to: z.string().describe("The name of a contract or an account, or an address."),
  fn: z.string().optional().describe('A name from the ABI, or a signature like "withdraw(uint256)".'),
  data: z.string().optional().describe("Raw calldata, in place of fn and args."),
});

function checked<T>(schema: z.ZodType<T>, step: unknown): T {
  const { data, error } = schema.safeParse(step);
  if (error) throw new InputError(z.prettifyError(error));
  return data;
}

function deployTool(session: Session, localChain: LocalChain, compile: Compile | undefined): Tool {
  return defineTool({
    name: "deploy",
    description: compile
      ? "Deploy a helper contract from Solidity source with no imports. `name` is the contract's name in the source."
      : "Deploy a helper contract from its creation bytecode. No compiler is set up.",
    input: z.strictObject({
      ...common,
      name: deploySchema.shape.name,
      source: deploySchema.shape.source,
      bytecode: z.string().optional().describe("In place of source."),
      types: z.string().optional().describe("With bytecode: the constructor's types, like (address,uint256)."),
    }),
    async run(input) {
      const built = input.source === undefined ? undefined : await compile?.(input.source, input.name);
      if (!built && input.source !== undefined) throw new InputError("No compiler is set up. Give bytecode alone.");
      const inputs = built?.abi.find((item) => item.type === "constructor")?.inputs;
      const types = inputs
        ? signatureOf({ type: "function", name: "f", inputs, outputs: [], stateMutability: "payable" }).slice(1)
        : input.types;
      const bytecode = built?.bytecode ?? input.bytecode;
      await session.play(checked(deploySchema, { ...input, op: "deploy", types, bytecode }), built?.abi);
      return `${input.name} is at ${localChain.book.address(input.name)}.`;
    },
  });
}

/** All that the agent can do to the chain. No tool takes a method, a key, an address of a node or a command. */
export function chainTools(session: Session, localChain: LocalChain, compile: Compile | undefined): Tool[] {
  const stepOf = (input: z.infer<typeof callInput>) => checked(sendSchema, { ...input, op: "send" });
  const tools = [
    defineTool({
      name: "call",
      description: "Call a function and see what it returns, changing nothing.",
      input: callInput,
      run: (input) => session.call(stepOf(input)),
    }),
    defineTool({
      name: "balance",
      description: "The balance of a contract or an account, in wei.",
      input: z.strictObject({ of: z.string() }),
      async run({ of }) {
        const address = localChain.book.address(checked(targetSchema, of));
        return `${await localChain.rpc.call(quantitySchema, "eth_getBalance", address, "latest")}`;
      },
    }),
    defineTool({
      name: "send",
      description: "Send a transaction as one of your accounts. With no fn or data, it is a plain transfer.",
      input: callInput,
      run: (input) => session.play(stepOf(input)).then(() => "Mined."),
    }),
    deployTool(session, localChain, compile),
    defineTool({
      name: "advance_time",
      description: "Mine one block, that many seconds later. Any other block lasts one second.",
      input: advanceSchema.omit({ op: true }),
      run: ({ seconds }) => session.play({ op: "advance", seconds }).then(() => `${seconds} s have passed.`),
    }),
    defineTool({
      name: "check_invariants",
      description: "Check every invariant. If one is broken, your steps since the last revert are recorded.",
      input: z.strictObject({}),
      async run() {
        const checks = await session.check();
        return checks
          .map(({ name, passed, detail }) => `${name}: ${passed ? "holds" : "BROKEN"}. ${detail}`)
          .join("\n");
      },
    }),
    defineTool({
      name: "revert",
      description: "Go back to the chain as it was deployed. Your helpers go too.",
      input: z.strictObject({}),
      run: () => session.revert().then(() => "The chain is as it was deployed."),
    }),
  ];
  return tools.map((tool) => ({ ...tool, sequential: true }));
}
