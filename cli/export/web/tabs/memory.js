// Leaks with their callers, the lines of the heap, and the last looks at holders and at all memory.
import { remember } from "../address.js";
import { html } from "../dom.js";
import { bytes, capital, count, percent, where } from "../format.js";
import { grid } from "../parts/grid.js";
import { footnotes, section, stackedBar, traceback } from "../parts/page.js";
import { moment, stretch } from "../time.js";
import { leaksOf } from "./findings.js";
import { linesTable } from "./lines.js";

/** @typedef {import("../parts/page.js").Page} Page */

/** @param {import("../data/slice.js").Slice} shown */
export function hasMemory(shown) {
  const { holders, memory } = shown.data.facts.looks;
  return (
    shown.has("alloc_bytes") ||
    shown.shows("touched_bytes") ||
    holders.length > 0 ||
    Boolean(memory)
  );
}

/** @param {Page} page */
function leaks({ slice, data, view }) {
  const { finished } = data.facts.leaks;
  const entries = leaksOf(slice).map((leak, at) => {
    const key = `${leak.file}:${leak.line}`;
    const size = finished ? `${bytes(leak.kept)} kept` : `${bytes(leak.rate)} a second`;
    const odds = finished
      ? ""
      : `, probability ${Math.floor(100 * leak.probability)}%, ${bytes(leak.kept)} kept`;
    const stacks = leak.stacks.map(({ stack, share }) => [
      html("p", { class: "dim" }, `${percent(share)} comes by way of`),
      traceback(
        data,
        data.frames(stack).map((frame) => data.place(frame)),
      ),
    ]);
    return html(
      "details",
      { class: "entry", open: view.leak ? view.leak === key : !at },
      html(
        "summary",
        { id: `leak-${at}`, click: () => remember({ leak: key }) },
        html("b", {}, size),
        ` at ${where({ ...leak, kind: 0 })} in ${leak.name}${odds}`,
      ),
      stacks,
    );
  });
  const title = finished ? "Kept until the job finished" : "Leaks";
  return (
    entries.length > 0 && section("leaks", title, `judged over ${stretch(data.extent)}`, entries)
  );
}

/** @param {Holders} look */
function holders({ pid, time, bytes: all, rows, notes }) {
  return section(
    `holders-${pid}`,
    `What keeps the memory of process ${pid}`,
    `as of ${moment(time)}`,
    grid({
      id: `holders-of-${pid}`,
      label: "Holders",
      rows,
      columns: [
        {
          title: "Holder",
          kind: "text name",
          cell: (row) => html("code", { title: row.path }, row.path),
        },
        { title: "Retains", cell: (row) => html("data", { value: row.bytes }, bytes(row.bytes)) },
        {
          title: "Share",
          kind: "share",
          cell: (row) => [percent(row.bytes / all), stackedBar([["live_bytes", row.bytes / all]])],
        },
        { title: "Objects", cell: (row) => count(row.count) },
        { title: "Type", kind: "text wide", cell: (row) => row.type },
      ],
    }),
    footnotes(notes),
  );
}

/** @param {MemoryAccount} account */
function account({ pids, time, parts, verdict, notes }) {
  const all = parts.reduce((sum, part) => sum + part.bytes, 0);
  const whose = pids.length > 1 ? `${pids.length} processes` : `process ${pids[0]}`;
  return section(
    "account",
    `The ${bytes(all)} of ${whose}`,
    `as of ${moment(time)}`,
    html("p", {}, verdict),
    grid({
      id: "parts",
      label: "Parts of the memory",
      rows: parts,
      columns: [
        { title: "Part", kind: "text name", cell: (part) => capital(part.name) },
        { title: "Size", cell: (part) => html("data", { value: part.bytes }, bytes(part.bytes)) },
        {
          title: "Share",
          kind: "share",
          cell: (part) => [
            percent(part.bytes / all),
            stackedBar([["live_bytes", part.bytes / all]]),
          ],
        },
      ],
    }),
    footnotes(notes),
  );
}

/** @param {Page} page */
export function memoryTab(page) {
  const {
    slice,
    data: {
      facts: { looks, recording },
    },
  } = page;
  const isPicked = (/** @type {number} */ pid) =>
    (slice.picks.process ?? String(pid)) === String(pid);
  const heap = linesTable(
    slice,
    "heap",
    ["live_bytes", "growth_bytes_per_s", "at_peak_bytes", "alloc_bytes"],
    ["max_live_bytes", "native_alloc_share", "copy_bytes"],
  );
  const touched = linesTable(slice, "touched", ["touched_bytes"], []);
  const commands = [!looks.holders.length && "holders", !looks.memory && "memory"].filter(Boolean);
  const hint =
    page.isServed &&
    recording.live &&
    !recording.fleet &&
    commands.length > 0 &&
    html(
      "p",
      { class: "footnote dim" },
      "This page also shows what ",
      commands.map((name, at) => [at > 0 && " and ", html("code", {}, `profctl ${name}`)]),
      " last found, once the server's user has asked.",
    );
  return [
    leaks(page),
    heap && section("heap-section", "Heap", "estimated from sampled blocks", heap),
    looks.holders.filter(({ pid }) => isPicked(pid)).map(holders),
    looks.memory?.pids.some(isPicked) && account(looks.memory),
    section(
      "touched-section",
      "Touched",
      "pages first used on a line, not memory that it keeps",
      touched ?? "No new page was seen in this slice.",
    ),
    hint,
  ];
}
