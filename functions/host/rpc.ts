import { type Rpc, rpcClient } from "../adapters/chain/rpc.ts";
import { InputError } from "../base/errors.ts";
import { ALLOW_HTTP, inTheClear } from "../config/destinations.ts";
import type { Services } from "../engine/step.ts";
import type { Clients } from "./clients.ts";

const ATTEMPTS = 3;

export async function openRpc(
  clients: Clients,
  { clock, redactor, signal }: Services,
  { secret, batchSize }: { secret: string; batchSize: number },
): Promise<Rpc> {
  const url = await clients.secret(secret);
  const plain = inTheClear(url, clients.allowHttp);
  // A provider's key is in the login, the path or the query. A bare address has none to lose.
  if (plain && plain.href !== `${plain.origin}/`) {
    throw new InputError(
      `${secret} is an http:// address that may hold a key, which would cross the network unencrypted. ` +
        `Use https://, or if you trust that network, add the node's host to ${ALLOW_HTTP}.`,
    );
  }
  const retry = { attempts: ATTEMPTS, clock };
  return rpcClient({ url, name: `The node in ${secret}`, redactor, signal, batchSize, retry });
}
