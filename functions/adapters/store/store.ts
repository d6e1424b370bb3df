import { InputError } from "../../base/errors.ts";

export interface StoredObject {
  body: Uint8Array;
  /** Opaque, like an ETag. */
  version: string;
}

export interface StoredEntry {
  key: string;
  size: number;
  modifiedAt: string;
}

export type WriteCondition = { ifAbsent: true } | { ifVersion: string };

/** Objects under slash-separated keys. Writes are atomic, and conditions hold between processes. */
export interface Store {
  get(key: string): Promise<StoredObject | undefined>;
  /** False when the condition does not hold; nothing is written then. */
  put(key: string, body: Uint8Array | string, condition?: WriteCondition): Promise<boolean>;
  /** False when the object is there with another version. Deleting what is not there succeeds. */
  delete(key: string, condition?: { ifVersion: string }): Promise<boolean>;
  /** Every key that starts with `prefix`, in key order. */
  list(prefix: string): Promise<StoredEntry[]>;
  /** Where a person finds the object: a path or an `s3://` address. */
  locate(key: string): string;
}

/** One rule for every store, so that a key which works on S3 also names a file inside a folder. */
export function checkKey(key: string): string {
  if (/[\\\p{Cc}]/u.test(key) || key.split("/").some((part) => ["", ".", ".."].includes(part))) {
    throw new InputError(`${JSON.stringify(key)} cannot name a stored object: use plain names joined by "/".`);
  }
  return key;
}

/** A prefix may be empty, or stop anywhere in a key. */
export function checkPrefix(prefix: string): string {
  checkKey(`${prefix}*`);
  return prefix;
}
