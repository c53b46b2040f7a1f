// What to weigh by, the switch for own code, and the lists of endpoints, processes, threads and so
// on.
import { go } from "../address.js";
import { FACETS } from "../data/facets.js";
import { isKnown, ownerTable } from "../data/table.js";
import { button, fill, html, keepingFocus } from "../dom.js";
import { amount, capital, count } from "../format.js";
import { chooser } from "./page.js";

/** @typedef {import("./page.js").Page} Page */

const FIRST_SHOWN = 6;
const MOST_SHOWN = 100;
const USUAL = [
  "cpu_s",
  "wall_s",
  "wait_s",
  "gil_s",
  "await_s",
  "gpu_s",
  "touched_bytes",
  "alloc_bytes",
  "live_bytes",
  "at_peak_bytes",
];

/** What was typed to search each list that was opened in full. @type {Map<string, string>} */
const searches = new Map();
let isOpen = innerWidth >= 900;

/** The metrics that most people want of this slice, and the chosen one. @param {Page} page */
export function usualMetrics({ shown, metric, data }) {
  const isAlways = (/** @type {string} */ name) =>
    ["cpu_s", "wall_s", "wait_s", "touched_bytes"].includes(name);
  const usual = USUAL.filter((name) => shown.has(name) && (isAlways(name) || shown.shows(name)));
  return [...new Set([...usual, metric.name])].map((name) => data.metric(name));
}

/**
 * Each entry has its amount under the other picks.
 * @param {Page} page
 * @param {import("../data/facets.js").Facet} facet
 */
function list({ slice, data, view, metric }, { name, title, keys }) {
  const distinct = data.once(`keys ${name}`, () => new Set(data.threads.flatMap(keys)));
  const isOneEnough = ["endpoint", "window", "task"].includes(name) && !distinct.has("");
  if (view[name] === undefined && (!distinct.size || (distinct.size < 2 && !isOneEnough)))
    return undefined;
  const table = ownerTable(slice.with({ [name]: undefined }), name);
  const values = table.values(metric.name);
  const groups = table.groups.sort((a, b) => values[b] - values[a]);
  const [items, more] = [html("ul"), html("div")];
  const entry = (/** @type {number} */ group) => {
    const { key, label } = table.owners[group];
    const parts = [
      html("span", {}, label),
      html(
        "data",
        { value: values[group] },
        values[group] > 0 && amount(metric.unit, values[group]),
      ),
    ];
    const attributes = {
      "aria-pressed": view[name] === key,
      title: label,
      style: `--share:${(100 * values[group]) / (values[groups[0]] || 1)}%`,
    };
    return html(
      "li",
      {},
      button(
        `pick-${name}-${encodeURIComponent(key)}`,
        parts,
        () => go({ [name]: view[name] === key ? undefined : key }),
        attributes,
      ),
    );
  };
  const drawItems = () => {
    const wanted = searches.get(name)?.toLowerCase();
    const found = groups.filter(
      (group) => !wanted || table.owners[group].label.toLowerCase().includes(wanted),
    );
    const most = wanted === undefined ? FIRST_SHOWN : MOST_SHOWN;
    fill(
      items,
      found.filter((group, at) => at < most || table.owners[group].key === view[name]).map(entry),
    );
    if (wanted !== undefined && found.length > most)
      items.append(
        html("li", { class: "dim" }, `${count(found.length - most)} more; search for them`),
      );
  };
  const search = (/** @type {string} */ text) => {
    searches.set(name, text);
    drawItems();
  };
  const drawMore = () =>
    fill(
      more,
      searches.has(name)
        ? html("input", {
            id: `more-${name}`,
            type: "search",
            value: searches.get(name),
            placeholder: "Search",
            "aria-label": `Search ${title}`,
            input: (event) => search(event.target.value),
          })
        : groups.length > FIRST_SHOWN &&
            button(
              `more-${name}`,
              `All ${count(groups.length)}`,
              () => keepingFocus(() => [search(""), drawMore()], ""),
              { class: "plain" },
            ),
    );
  drawItems();
  drawMore();
  return (
    groups.length > 0 &&
    html("div", { id: `picker-${name}`, class: "picker" }, html("h3", {}, title), items, more)
  );
}

/** @param {Page} page */
export function pickers(page) {
  const { data, shown, slice, metric } = page;
  const others = data.facts.metrics.filter(
    (each) => each.addsUp && !each.withCallees && isKnown(each) && shown.has(each.name),
  );
  const metrics = [...new Set([...usualMetrics(page), ...others])].map(({ name, title }) => [
    name,
    capital(title),
  ]);
  const toggle = () =>
    go({
      mine: (slice.way === "mine") === data.facts.mine ? (data.facts.mine ? "0" : "1") : undefined,
    });
  return html(
    "details",
    { open: isOpen, toggle: (event) => (isOpen = event.target.open) },
    html("summary", { id: "narrow" }, "Narrow"),
    html(
      "label",
      {
        class: "switch",
        title: "Charges the time of libraries to the lines of yours that called them",
      },
      html("input", {
        id: "mine",
        type: "checkbox",
        role: "switch",
        checked: slice.way === "mine",
        change: toggle,
      }),
      " Own code only",
    ),
    chooser("Weigh by", "column", metrics, metric.name, (column) => go({ column })),
    FACETS.map((facet) => list(page, facet)),
  );
}
