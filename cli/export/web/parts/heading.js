// The top of the page, and the line that names the slice.
import { go, readView } from "../address.js";
import { FACETS } from "../data/facets.js";
import { addressOnServer } from "../data/source.js";
import { button, dim, html } from "../dom.js";
import { counted, seconds } from "../format.js";
import { browserZone, lengthText, SECOND, stretch } from "../time.js";
import { chooser } from "./page.js";

/** @typedef {import("./page.js").Page} Page */

/** @param {Recording} recording */
function about({ fleet, python, pid, labels, command, rate }) {
  return [
    fleet && (fleet.hosts === 1 ? "1 host" : `${counted(fleet.hosts, "host")}, added up`),
    fleet?.missing && `partial: ${fleet.missing} of ${fleet.shards} shards did not answer`,
    command.length > 90 ? `${command.slice(0, 90)}…` : command,
    python && `CPython ${python}`,
    pid && `pid ${pid}`,
    rate && `${rate} Hz`,
    ...["namespace", "pod", "container", "image"].map(
      (key) => labels[key] && `${key} ${labels[key]}`,
    ),
  ]
    .filter(Boolean)
    .join(" · ");
}

/**
 * @param {boolean} hasList Whether there is a list of recordings to go back to.
 * @param {Page} [page]
 */
export function heading(hasList, page) {
  const [view, recording] = [readView(), page?.data.facts.recording];
  const zones = [
    ["", browserZone()],
    ["UTC", "UTC"],
  ];
  const isDark = view.theme
    ? view.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  const kept = new URLSearchParams(
    Object.entries(view)
      .filter(([name]) => name === "zone" || name === "theme")
      .map(([name, value]) => [name, value ?? ""]),
  );
  const download = page?.isServed &&
    page.frame.to > 0 && {
      href: addressOnServer("report.html", page.shown.span.from ? page.shown.span : page.frame),
      download: `${recording?.name}.html`,
    };
  return [
    hasList &&
      html(
        "a",
        { id: "to-list", href: `${location.pathname}${kept.size ? `#${kept}` : ""}` },
        "← Recordings",
      ),
    html(
      "div",
      { class: "title" },
      html("h1", {}, recording?.name ?? (hasList ? "profd" : "Recordings")),
      recording && html("p", { id: "about", class: "dim" }, about(recording)),
    ),
    html(
      "div",
      { class: "bar" },
      download &&
        html(
          "a",
          {
            id: "download",
            title: "The time that the charts show, as one file to keep or send",
            ...download,
          },
          "Download",
        ),
      browserZone() === "UTC"
        ? dim("Times in UTC")
        : chooser("Times in", "zone", zones, view.zone ?? "", (zone) =>
            go({ zone: zone || undefined }),
          ),
      button("theme", isDark ? "Light" : "Dark", () => go({ theme: isDark ? "light" : "dark" })),
    ),
  ];
}

/** Says so where time is coarser than a second, or than what was asked for. @param {Page} page */
function coarseness({ data, slice, isServed }) {
  const { step } = data.facts;
  const longest = slice.slots.reduce(
    (most, { extent }) => Math.max(most, extent.to - extent.from),
    0,
  );
  const remedy = isServed ? "Zoom in for finer ones." : "For finer ones, export a shorter time.";
  if (longest > step + 3 * SECOND)
    return `Some of this time is kept only in pieces of up to ${seconds(longest / SECOND)}, which count whole.`;
  return (
    step > SECOND && `To stay small, this page has time in steps of ${lengthText(step)}. ${remedy}`
  );
}

/** "--thread a --exclude b" becomes "only thread a, without b". @param {string} flags */
function filtersInWords(flags) {
  /** @type {Record<string, string>} */
  const words = { pid: "only process", include: "only code in", exclude: "without" };
  return flags.replace(
    /(^| )--(pid|window|endpoint|thread|include|exclude)(?= )/g,
    (_, space, name) => `${space && ", "}${words[name] ?? `only ${name}`}`,
  );
}

/** @param {Page} page */
export function sliceHeading(page) {
  const { view, slice, sides, data } = page;
  const part = (
    /** @type {string} */ name,
    /** @type {string} */ text,
    /** @type {View | undefined} */ undo,
  ) =>
    html(
      "span",
      { class: undo && "chip" },
      text,
      undo &&
        button(`drop-${name}`, "×", () => go(undo), {
          class: "plain",
          "aria-label": `Drop ${text}`,
        }),
    );
  const timeOf = (/** @type {typeof slice} */ each) =>
    each.spans.length ? `${stretch(each.extent)} (${seconds(each.seconds)})` : "No recorded time";
  const parts = [
    sides
      ? part("time", sides.map(timeOf).join(" against "), undefined)
      : part("time", timeOf(slice), view.time ? { time: undefined } : undefined),
    FACETS.filter(({ name }) => view[name] !== undefined).map(({ name }) =>
      part(name, `${name} ${slice.labelOf(name)}`, { [name]: undefined }),
    ),
    slice.way === "mine" && part("mine", "own code", { mine: data.facts.mine ? "0" : undefined }),
    data.facts.filters && part("filters", filtersInWords(data.facts.filters), undefined),
  ];
  return [
    html(
      "h2",
      { id: "slice" },
      parts.flat().map((each) => each && [each, " "]),
    ),
    html("p", { id: "coarse", class: "dim" }, coarseness(page)),
  ];
}
