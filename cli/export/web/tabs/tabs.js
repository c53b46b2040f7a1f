// The views of a slice. The first is the default, and the others appear where there is data for
// them.
import { compareTab } from "./compare.js";
import { exitsTab } from "./exits.js";
import { hasMemory, memoryTab } from "./memory.js";
import { overviewTab } from "./overview.js";
import { hasRequests, requestsTab } from "./requests.js";
import { rowsTab } from "./rows.js";
import { sourceTab } from "./source.js";
import { hasWaits, waitsTab } from "./waits.js";

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {(shown: import("../data/slice.js").Slice) => boolean} isOffered
 * @property {(page: import("../parts/page.js").Page) => Child} draw
 */

/** @type {Tab[]} */
export const TABS = [
  { name: "overview", title: "Overview", isOffered: () => true, draw: overviewTab },
  { name: "table", title: "Table", isOffered: () => true, draw: rowsTab },
  {
    name: "source",
    title: "Source",
    isOffered: ({ data }) => data.files.size > 0,
    draw: sourceTab,
  },
  { name: "requests", title: "Requests", isOffered: hasRequests, draw: requestsTab },
  { name: "waits", title: "Waits", isOffered: hasWaits, draw: waitsTab },
  { name: "memory", title: "Memory", isOffered: hasMemory, draw: memoryTab },
  {
    name: "exits",
    title: "Exits",
    isOffered: ({ data }) => data.facts.exits.list.length > 0,
    draw: exitsTab,
  },
  {
    name: "compare",
    title: "Compare",
    isOffered: ({ slots }) => slots.length > 1,
    draw: compareTab,
  },
];
