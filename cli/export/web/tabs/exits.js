// The processes that ended badly: why, what grew, and where their threads were.
import { remember } from "../address.js";
import { html } from "../dom.js";
import { bytes, count, counted, seconds } from "../format.js";
import { section, statement, traceback } from "../parts/page.js";
import { moment, SECOND } from "../time.js";

/** @typedef {import("../data/slice.js").Slice} Slice */

/** The latest comes first. @param {Slice} slice */
export function exitsOf({ data, span, picks, hasProcess }) {
  const isPicked = (/** @type {Exit} */ { pid, process }) =>
    process === undefined ? (picks.process ?? String(pid)) === String(pid) : hasProcess(process);
  return data.facts.exits.list.filter(
    (exit) => exit.time >= span.from && exit.time < span.to && isPicked(exit),
  );
}

/** @param {LastSeen} last */
function sighting({ stack, age, slept, asleep, current }) {
  const [ago, waited] = [seconds(age / SECOND), seconds(slept / SECOND)];
  if (stack < 0) return "was never sampled.";
  if (current) return `was here at that moment${asleep ? `, after waiting ${waited}` : ""}:`;
  return asleep
    ? `waited here for ${waited}, and was last seen ${ago} earlier:`
    : `was last seen running here ${ago} earlier:`;
}

/** @param {Slice["data"]} data @param {Exit} exit */
function details(data, { time, process: id, rss, threads, unlisted, growth }) {
  const process = data.processes[id ?? -1];
  const lived =
    process && `${process.command} lived ${seconds(Math.max(time - process.start, 0) / SECOND)}`;
  const lastStack = (/** @type {LastSeen} */ last) => {
    const { tid, name, endpoint } = data.threads[last.thread];
    const remarks = [
      last.alike && `, like ${count(last.alike)} more,`,
      endpoint && ` serving ${endpoint}`,
      last.raised && " raised the signal, and",
    ];
    return [
      html(
        "p",
        {},
        html("b", {}, `Thread ${tid} ${name}`),
        remarks.filter(Boolean),
        " ",
        sighting(last),
      ),
      last.stack >= 0 &&
        traceback(
          data,
          data.frames(last.stack).map((frame) => data.place(frame)),
        ),
    ];
  };
  return [
    lived &&
      html(
        "p",
        { class: "dim" },
        lived,
        rss ? `, and was last seen with ${bytes(rss)} resident.` : ".",
      ),
    growth &&
      growth.lines.length > 0 && [
        html(
          "p",
          {},
          html("b", {}, "Grew"),
          ` in its last ${seconds(growth.length / SECOND)}, by ${growth.ofHeap ? "the sampled heap" : "newly touched pages"}:`,
        ),
        html(
          "ol",
          { class: "traceback" },
          growth.lines.map((line) =>
            html(
              "li",
              {},
              `${bytes(line.bytes)} at `,
              statement(data, data.place(data.frameOf[line.stack])),
            ),
          ),
        ),
      ],
    threads
      ? threads.map(lastStack)
      : html("p", { class: "dim" }, "This page has no stacks of it."),
    Boolean(unlisted) &&
      html("p", { class: "dim" }, `${counted(unlisted ?? 0, "more thread")} were not kept.`),
  ];
}

/** @param {import("../parts/page.js").Page} page */
export function exitsTab({ slice, data, view }) {
  const { leftOut } = data.facts.exits;
  const entries = exitsOf(slice).map((exit, at) => {
    const key = String(exit.time);
    const summary = html(
      "summary",
      { id: `exit-${key}`, click: () => remember({ exit: key }) },
      `${moment(exit.time)} `,
      html("b", {}, `Process ${exit.pid} ${exit.words}`),
    );
    const entry = html(
      "details",
      { class: "entry", open: view.exit ? view.exit === key : !at },
      summary,
    );
    const complete = () =>
      entry.open &&
      entry.children.length === 1 &&
      entry.append(html("div", {}, details(data, exit)));
    entry.addEventListener("toggle", complete);
    complete();
    return entry;
  });
  return section(
    "exits",
    "Processes that ended badly",
    leftOut > 0 && `${count(leftOut)} earlier ones are not in this page`,
    entries.length ? entries : html("p", {}, "There are none in this slice."),
  );
}
