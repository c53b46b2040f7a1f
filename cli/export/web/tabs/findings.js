// What stands out in a slice, in sentences.
import { link } from "../address.js";
import { blockers, codeTable, total } from "../data/table.js";
import { html } from "../dom.js";
import { bytes, capital, NATIVE, percent, seconds } from "../format.js";
import { section, statement } from "../parts/page.js";
import { clock, sentence, stretch } from "../time.js";
import { exitsOf } from "./exits.js";
import { mostlyAt, requestsOf } from "./requests.js";

/** @typedef {import("../parts/page.js").Page} Page */
/** @typedef {import("../data/slice.js").Slice} Slice */

const FINDING_SHARE = 0.1;
const MOST_ALIKE = 3;
const WHERE = { python_s: "Python", native_s: "native code", system_s: "the kernel" };

/** @param {Child[]} children */
const strong = (...children) => html("b", {}, children);

/**
 * The Python lines with the most of a metric. Native code counts with the line that called it.
 * @param {Slice} slice
 * @param {string} name
 * @param {number} count
 */
export function heaviestLines(slice, name, count, least = 0) {
  const table = codeTable(slice, "source_line");
  const isPython = (/** @type {number} */ group) =>
    slice.data.kindOf[slice.data.functionOf[group]] !== NATIVE;
  return slice.has(name) ? table.top(name, count, least, isPython) : [];
}

/**
 * The leaks whose line allocates in the slice. They are judged over all of the page's time.
 * @param {Slice} slice
 */
export function leaksOf(slice) {
  const leaks = slice.data.facts.leaks[slice.way];
  if (!leaks.length) return leaks;
  const [allocated, { frameOf }] = [slice.stacks("alloc_bytes").total, slice.data];
  const table = codeTable(slice, "source_line");
  const allocates = (/** @type {Leak["stacks"][number]} */ { stack }) =>
    allocated[stack] || table.values("alloc_bytes")[table.groupOfFrame[frameOf[stack]]];
  const isWhole = slice.slots.length === slice.data.slots.length && slice.threads.every(Boolean);
  return leaks.filter((leak) => isWhole || leak.stacks.some(allocates));
}

/**
 * @param {Slice} slice
 * @param {string} name
 * @param {string} what
 * @param {number} count
 * @returns {{group: number, share: Child, at: Child}[]}
 */
function dominant(slice, name, what, count, share = FINDING_SHARE) {
  const table = codeTable(slice, "source_line");
  const all = total(slice, name);
  const heaviest = all > 0 ? heaviestLines(slice, name, count, 0.999 * share * all) : [];
  // All library time that has no line of the user's is one row, which points nowhere.
  return heaviest
    .filter((group) => table.place(group).name !== "[library code]")
    .map((group) => ({
      group,
      share: strong(`${percent(table.values(name)[group] / all)} of ${what}`),
      at: statement(slice.data, table.place(group)),
    }));
}

/** @param {Slice} slice @returns {Child[]} */
function ofTime(slice) {
  const [table, sum] = [
    codeTable(slice, "source_line"),
    (/** @type {string} */ name) => total(slice, name),
  ];
  const busiest = dominant(slice, "cpu_s", "CPU time", MOST_ALIKE).map(({ group, share, at }) => {
    const kind = Object.entries(WHERE).find(
      ([name]) => table.values(name)[group] > table.values("cpu_s")[group] / 2,
    );
    return [share, kind && `, mostly in ${kind[1]},`, " is at ", at];
  });
  const waitsMuch = (/** @type {string} */ name, /** @type {number} */ least) =>
    Number(sum(name) > least);
  return [
    ...blockers(slice)
      .slice(0, MOST_ALIKE)
      .map(({ place, share, longest }) => [
        strong(`The event loop is blocked ${percent(share)} of the time`),
        `, up to ${seconds(longest)} at once, by `,
        statement(slice.data, place),
      ]),
    ...(busiest.length
      ? busiest
      : dominant(slice, "cpu_s", "CPU time", 1, 0).map(({ share, at }) => [
          "No line dominates. The busiest has ",
          share,
          ": ",
          at,
        ])),
    ...dominant(slice, "gpu_s", "GPU time", 1).map(({ share, at }) => [share, " is at ", at]),
    ...dominant(
      slice,
      slice.shows("gil_block_s") ? "gil_block_s" : "gil_s",
      "holding it",
      waitsMuch("gil_wait_s", FINDING_SHARE * slice.seconds),
    ).map(({ share, at }) => [
      `Threads waited ${seconds(sum("gil_wait_s"))} for the GIL. `,
      share,
      " is at ",
      at,
    ]),
    ...dominant(slice, "wait_s", "waiting", waitsMuch("wait_s", sum("cpu_s"))).map(
      ({ share, at }) => ["Threads waited more than they ran. ", share, " is at ", at],
    ),
  ];
}

/**
 * The line that happened to allocate last says nothing of a peak, so this names the one that held
 * most.
 * @param {Slice} slice
 */
function ofPeak(slice) {
  const { highest, count } = slice.heaps;
  if (!highest?.peak || slice.isNarrowed) return [];
  const { pid } = highest.process;
  const own = pid && count > 1 ? slice.with({ process: String(pid) }) : slice;
  const holder = dominant(own, "at_peak_bytes", "it", 1, 0).map(({ share, at }) => [
    ". ",
    share,
    " was held by ",
    at,
  ]);
  if (pid)
    return [
      [
        strong(`The heap of process ${pid} peaked at ${bytes(highest.peak)}`),
        ` at ${clock(highest.peakTime)}`,
        holder,
      ],
    ];
  const sum = bytes(total(slice, "at_peak_bytes") || highest.peak);
  return [[strong(`The heaps' peaks add up to ${sum}`), ", each at its own moment", holder]];
}

/** @param {Slice} slice @returns {Child[]} */
function ofMemory(slice) {
  // A process's growth may come from anything that the picks left out.
  const memory = slice.isNarrowed ? undefined : slice.memory;
  const hasGrown = memory && memory.growth * slice.seconds > FINDING_SHARE * memory.most;
  const [name, what] = slice.heaps.count
    ? ["live_bytes", "the live heap"]
    : ["touched_bytes", "newly touched memory"];
  const size = (/** @type {number} */ group) =>
    bytes(codeTable(slice, "source_line").values(name)[group]);
  const growth = hasGrown && [
    strong(`Memory grew by ${bytes(memory.growth)} a second`),
    `, and peaked at ${bytes(memory.most)}.`,
  ];
  const peak = ofPeak(slice);
  // The line that held the peak is not named twice.
  const [named] = peak.length ? heaviestLines(slice, "at_peak_bytes", 1) : [];
  const largest = dominant(slice, name, what, 1).filter(({ group }) => group !== named);
  return [
    ...(growth ? [growth] : []),
    ...peak,
    ...largest.map(({ group, share, at }) => [share, ` (${size(group)}) is from `, at]),
  ];
}

/** @param {Page} page */
export function findings({ slice, data }) {
  const isPart = slice.slots.length < data.slots.length;
  const leaks = leaksOf(slice)
    .slice(0, MOST_ALIKE)
    .map((leak) => [
      data.facts.leaks.finished
        ? [strong(`${bytes(leak.kept)} piled up until the job finished`), " at "]
        : [
            strong(`About ${bytes(leak.rate)} a second leaks`),
            ` (probability ${Math.floor(100 * leak.probability)}%${isPart ? ", judged beyond this slice" : ""}) at `,
          ],
      statement(data, { ...leak, kind: 0 }),
      " ",
      link({ tab: "memory", leak: `${leak.file}:${leak.line}` }, {}, "Callers"),
    ]);
  const exits = exitsOf(slice)
    .slice(0, MOST_ALIKE)
    .map(({ pid, words, time }) => [
      strong(`Process ${pid} ${words}`),
      ` at ${clock(time)}. `,
      link({ tab: "exits", exit: String(time) }, {}, "Last stacks"),
    ]);
  const slowest = requestsOf(slice)
    .slice(0, 1)
    .map((request) => [
      strong(`The slowest request took ${seconds(request.seconds)}`),
      ": ",
      link(
        { tab: "requests", request: request.key, zoom: undefined },
        {},
        data.threads[request.thread].endpoint || "[no endpoint]",
      ),
      ", ",
      mostlyAt(data, request),
    ]);
  const found = [...exits, ...leaks, ...ofTime(slice), ...slowest, ...ofMemory(slice)];
  const notes = data.facts.warnings.map((note) => html("li", {}, `${capital(sentence(note))}.`));
  return section(
    "findings",
    "Findings",
    "",
    found.length
      ? html(
          "ul",
          {},
          found.map((parts) => html("li", {}, parts)),
        )
      : html("p", {}, "Nothing stands out in this slice."),
    notes.length > 0 &&
      html(
        "div",
        { id: "notes" },
        isPart && html("p", {}, `About all of ${stretch(data.extent)}:`),
        html("ul", {}, notes),
      ),
  );
}
