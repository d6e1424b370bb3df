import { isCredentialsFile, namesCredentialsFile } from "../../base/secrets.ts";
import { tryDecodeText } from "../../base/text.ts";
import { MAX_FILE_BYTES, MAX_LOCK_FILE_BYTES, MB } from "./limits.ts";

/** Why a file is never read. */
export interface Unreadable {
  reason: string;
  /** A search that passes over it cannot prove that something is absent. */
  mayHoldText: boolean;
  /** It stands for files whose names are not known either. */
  isFolder?: boolean;
  /** Of a link, as it is written. */
  target?: string;
}

export const LINK_REASON = "a symbolic link";
export const SUBMODULE: Unreadable = {
  reason: "a submodule, which is another repository",
  mayHoldText: true,
  isFolder: true,
};
const BINARY: Unreadable = { reason: "a binary file", mayHoldText: false };
const UNDECODED: Unreadable = { reason: "not UTF-8 text", mayHoldText: true };
const POINTER: Unreadable = { reason: "a pointer to content that Git LFS or git-annex keeps", mayHoldText: true };
const CREDENTIALS: Unreadable = { reason: "a credentials file", mayHoldText: true };
const VENDORED: Unreadable = { reason: "a vendored dependency", mayHoldText: true };

// Below the root, `vendor` is as often the project's own word, so there it counts only in Bundler's and Go's layouts.
const VENDORED_FOLDER =
  /^vendor\/|(?:^|\/)(?:node_modules|bower_components|jspm_packages|site-packages|\.venv|Pods|\.yarn\/(?:cache|releases|plugins|sdks|unplugged)|vendor\/(?:bundle|[\w-]+\.(?:com|org|io|in)))\//;
const BINARY_NAME =
  /\.(?:png|jpe?g|gif|webp|avif|ico|bmp|tiff?|psd|pdf|zip|gz|tgz|bz2|xz|zst|7z|jar|woff2?|[ot]tf|eot|mp[34]|mov|webm|wav|ogg|exe|dll|dylib|wasm|pyc|parquet|onnx|safetensors|heic|icns|ttc|flac|aac|m4a|opus|avi|mkv|glb|br|lz4|rar|whl|apk|aar|class|so|docx|xlsx|pptx|npy|npz|sqlite3?|lockb|DS_Store)$/i;
// These are sometimes text, so they count only for a file that gave none.
const DATA_NAME = /\.(?:bin|dat|db|raw|img|o|a|mo|pb|pkl|pt|pth|h5|gguf|gpg|enc|der)$/i;
const LOCK_NAME = /(?:\.lock|[-.]lock\.(?:json|ya?ml)|shrinkwrap\.json|go\.sum)$/i;

const POINTER_START = /^(?:version https:\/\/git-lfs\.github\.com\/spec\/v1\n|\/annex\/objects\/\S+\n?$)/;
// No encoding, not even UTF-32, writes a language with as many zero bytes in a row.
const PADDING = Buffer.alloc(6);

export function sizeLimit(path: string): number {
  return LOCK_NAME.test(path) ? MAX_LOCK_FILE_BYTES : MAX_FILE_BYTES;
}

export function isVendored(path: string): boolean {
  return VENDORED_FOLDER.test(path);
}

export function linkTo(target: string): Unreadable {
  return { reason: LINK_REASON, mayHoldText: false, target };
}

export function tooLarge(path: string): Unreadable {
  return { reason: `larger than ${sizeLimit(path) / MB} MB`, mayHoldText: !DATA_NAME.test(path) };
}

/** What can be told without reading the file. */
export function unreadableByName(path: string, size = 0): Unreadable | undefined {
  const name = path.slice(path.lastIndexOf("/") + 1);
  if (BINARY_NAME.test(name)) return BINARY;
  if (isVendored(path)) return VENDORED;
  if (namesCredentialsFile(name)) return CREDENTIALS;
  return size > MAX_FILE_BYTES && size > sizeLimit(path) ? tooLarge(path) : undefined;
}

/** The file's text, with LF line ends and no BOM, or why it is withheld. */
export function textOrUnreadable(path: string, bytes: Buffer): string | Unreadable {
  const text = tryDecodeText(bytes);
  if (text === undefined) return DATA_NAME.test(path) || bytes.includes(PADDING) ? BINARY : UNDECODED;
  if (POINTER_START.test(text)) return DATA_NAME.test(path) ? BINARY : POINTER;
  return isCredentialsFile(path, text) ? CREDENTIALS : text;
}
