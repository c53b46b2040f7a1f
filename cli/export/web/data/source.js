// Where the page's data comes from: the page itself, or the server that sent it.
import { openDataset } from "./dataset.js";

/** @typedef {import("./dataset.js").Dataset} Dataset */
/**
 * A span of time, or with `last` so much of it before the recording's end.
 * @typedef {Span & {last?: number}} Wanted
 */

/**
 * @typedef {object} Source
 * @property {boolean} isServed
 * @property {(wanted: Wanted, anew?: boolean) => Promise<Dataset>} load The data holds at least
 *   that time.
 */

const DATASETS_KEPT = 4;
/** @type {Record<number, string>} */
const REFUSALS = {
  400: "The server cannot make sense of this address.",
  401: "The server wants its token. Reload the page, and give it as the password.",
  403: "The server may not show this.",
  404: "The server has nothing by that name.",
  503: "The server cannot get at the data just now.",
};

/**
 * The server speaks to command lines, so the sentences about flags and commands are left out.
 * @param {string} text
 */
export function inPlainWords(text) {
  const plain = text
    .trim()
    .split(/\. +|; /)
    .filter((part) => part && !/(^|\s)--|\bprof(d|ctl) |\bman /.test(part));
  return plain
    .map((part) => `${part[0].toUpperCase()}${part.slice(1).replace(/\.$/, "")}.`)
    .join(" ");
}

/**
 * The address of one of the server's files. It has no password in it, which fetch would refuse.
 * @param {string} name
 * @param {Wanted} [wanted]
 */
export function addressOnServer(name, wanted, query = new URLSearchParams(location.search)) {
  const address = new URL(`${name}?${query}`, location.origin + location.pathname);
  if (wanted?.last) address.searchParams.set("last", `${wanted.last / 1e6}s`);
  if (wanted?.from && !wanted.last)
    address.searchParams.set("since_us", String(Math.round(wanted.from)));
  if (wanted && wanted.to < Infinity)
    address.searchParams.set("until_us", String(Math.round(wanted.to)));
  return address.href;
}

/** It throws a sentence for people. @param {string} address */
export async function ask(address) {
  const reply = await fetch(address).catch(() => {
    throw new Error("The server does not answer. It may have been stopped.");
  });
  if (reply.ok) return reply.json();
  throw new Error(
    `${REFUSALS[reply.status] ?? "The server failed."} ${inPlainWords(await reply.text())}`.trim(),
  );
}

/** @returns {Source} */
function server() {
  /** @type {Map<string, Promise<Dataset>>} */
  const kept = new Map();
  return {
    isServed: true,
    load(wanted, anew = false) {
      const address = addressOnServer("data.json", wanted);
      const loading = (!anew && kept.get(address)) || ask(address).then(openDataset);
      kept.delete(address);
      kept.set(address, loading);
      loading.catch(() => kept.delete(address));
      if (kept.size > DATASETS_KEPT) kept.delete([...kept.keys()][0]);
      return loading;
    },
  };
}

/** @returns {Source} */
export function findSource() {
  const text = document.getElementById("data")?.textContent;
  if (!text) return server();
  const loading = openDataset(JSON.parse(text));
  return { isServed: false, load: () => loading };
}
