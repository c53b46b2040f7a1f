// The ways to pick among the rows by who ran them. Each is a member of the address.

/** @typedef {import("./dataset.js").Thread} Thread */

/**
 * @typedef {object} Facet
 * @property {string} name
 * @property {string} title
 * @property {(thread: Thread) => string[]} keys What picks this thread. The empty key is for none.
 * @property {(key: string, thread: Thread) => string} label
 */

/** @param {string} name @returns {Facet["label"]} */
const orNone = (name) => (key) => key || `[no ${name}]`;

/** @type {Facet[]} */
export const FACETS = [
  {
    name: "endpoint",
    title: "Endpoints",
    keys: (thread) => [thread.endpoint],
    label: orNone("endpoint"),
  },
  { name: "window", title: "Windows", keys: (thread) => thread.windows, label: orNone("window") },
  {
    name: "host",
    title: "Hosts",
    keys: (thread) => [thread.process.host],
    label: (key) => key || "[unknown host]",
  },
  {
    name: "process",
    title: "Processes",
    keys: (thread) => [String(thread.process.pid || "")],
    label: (key, thread) =>
      `${key} ${thread.process.command.replace(/^\S*\//, "")}`.trim() || "[all processes]",
  },
  {
    // A fleet keeps the names of threads, and no ids.
    name: "thread",
    title: "Threads",
    keys: (thread) => [thread.tid ? String(thread.tid) : thread.name],
    label: (key, thread) =>
      thread.tid ? `${key} ${thread.name}`.trim() : key || "[unnamed threads]",
  },
  { name: "task", title: "Tasks", keys: (thread) => [thread.task], label: orNone("task") },
];

/** @param {string} name */
export const facetNamed = (name) => FACETS.find((facet) => facet.name === name);

/** @param {View} view @returns {View} */
export const picksOf = (view) => Object.fromEntries(FACETS.map(({ name }) => [name, view[name]]));

/** @param {Thread} thread @param {View} picks */
export function isPicked(thread, picks) {
  return FACETS.every(
    ({ name, keys }) => picks[name] === undefined || keys(thread).includes(picks[name]),
  );
}
