// Loaded before the command, so that it runs as if DAYS_LATER days had passed.
const shift = Number(process.env.DAYS_LATER ?? 0) * 24 * 60 * 60 * 1000;
const now = Date.now;
const later = () => now() + shift;

globalThis.Date = new Proxy(Date, {
  construct: (target, given) => new target(...(given.length > 0 ? given : [later()])),
  get: (target, name) => (name === "now" ? later : target[name]),
});
