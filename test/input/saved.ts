const utf16 = (text: string) => Buffer.from(text, "utf16le");

/** The ways in which editors and shells save one text. */
export const SAVED: [string, (text: string) => Buffer][] = [
  ["UTF-8", (text) => Buffer.from(text)],
  ["UTF-8 with a BOM and CRLF", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
  ["UTF-16, as PowerShell redirects", (text) => utf16(`\ufeff${text}`)],
];
