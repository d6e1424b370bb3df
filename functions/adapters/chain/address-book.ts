import type { Abi, Hex } from "viem";
import { InputError } from "../../base/errors.ts";
import { chooseFrom, quote } from "../../base/problem.ts";
import { ADDRESS } from "./notation.ts";

export interface NamedAddress {
  name: string;
  address: Hex;
  abi: Abi;
}

export const isAddress = (text: string): text is Hex => ADDRESS.test(text);
const lower = (address: string): Hex => `0x${address.slice(2).toLowerCase()}`;

/** The names of contracts and accounts. Letter case matters in neither a name nor an address. */
export class AddressBook {
  readonly entries: readonly NamedAddress[];

  constructor(entries: readonly { name: string; address: string; abi?: Abi | undefined }[]) {
    this.entries = entries.map(({ name, address, abi = [] }) => ({ name, address: lower(address), abi }));
  }

  with(...entries: ConstructorParameters<typeof AddressBook>[0]): AddressBook {
    return new AddressBook([...this.entries, ...entries]);
  }

  find(nameOrAddress: string): NamedAddress | undefined {
    const wanted = nameOrAddress.toLowerCase();
    return this.entries.find(({ name, address }) => address === wanted || name.toLowerCase() === wanted);
  }

  address(nameOrAddress: string): Hex {
    if (isAddress(nameOrAddress)) return lower(nameOrAddress);
    const entry = this.find(nameOrAddress);
    if (entry) return entry.address;
    const names = this.entries.map(({ name }) => name);
    throw new InputError(`Nothing is called ${quote(nameOrAddress)}. ${chooseFrom(nameOrAddress, names)}`);
  }

  /** The name, where there is one. */
  label(nameOrAddress: string): string {
    return this.find(nameOrAddress)?.name ?? nameOrAddress;
  }
}
