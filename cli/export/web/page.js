// The page: reads the view from the address, gets the data for it, and draws what has changed.
import { link, readView, spanFromAddress } from "./address.js";
import { picksOf } from "./data/facets.js";
import { Slice, slotsIn } from "./data/slice.js";
import { findSource } from "./data/source.js";
import { extentOf, union } from "./data/spans.js";
import { fill, html, keepingFocus, searchOnSlash } from "./dom.js";
import { charts } from "./parts/charts.js";
import { heading, sliceHeading } from "./parts/heading.js";
import { listing } from "./parts/listing.js";
import { pickers } from "./parts/pickers.js";
import { moveTimesOutOfQuery } from "./parts/query.js";
import { ALL_TIME, timeBar } from "./parts/timebar.js";
import { sidesOf } from "./tabs/compare.js";
import { TABS } from "./tabs/tabs.js";
import { parseLength, useUtc } from "./time.js";

/** @typedef {import("./parts/page.js").Page} Page */

const FOLLOW_MS = 2000;
const EDITING_MS = 15000;
// While it follows a recording, the page keeps its server busy for at most one part in this many.
const REST_FACTOR = 5;

const source = findSource();
const regions = {
  heading: html("header"),
  problem: html("div", { id: "problem", role: "alert" }),
  time: html("div", { id: "time-bar" }),
  charts: html("div", { id: "charts" }),
  slice: html("div", { id: "slice-bar" }),
  pickers: html("div", { id: "pickers" }),
  tabs: html("nav", { id: "tabs", "aria-label": "Views" }),
  tab: html("div", { id: "tab", tabindex: -1 }),
};
const content = html(
  "div",
  { id: "content", hidden: true },
  html("section", { id: "time", "aria-label": "Time" }, regions.time, regions.charts),
  regions.slice,
  html(
    "div",
    { id: "body" },
    regions.pickers,
    html("div", { id: "views" }, regions.tabs, regions.tab),
  ),
);
/** What each region was last drawn from. @type {Map<HTMLElement, unknown[]>} */
const drawnFrom = new Map();
/** @type {Page | undefined} */
let page;
let turn = 0;
let timer = 0;
/** When the reader last used a key or the pointer, unless that changed the view. */
let touchedAt = -Infinity;

/** @param {HTMLElement} region @param {unknown[]} inputs @param {() => Child} make */
function draw(region, inputs, make) {
  if (drawnFrom.get(region)?.every((input, at) => input === inputs[at])) return;
  fill(region, make());
  drawnFrom.set(region, inputs);
}

/** @param {View} view @returns {import("./data/source.js").Wanted} */
function wantedOf(view) {
  const span = spanFromAddress(`${view.from ?? ""}..${view.until ?? ""}`) ?? {
    from: 0,
    to: Infinity,
  };
  return { ...span, last: parseLength(view.last ?? "") };
}

/**
 * A slice that was on the page already keeps its sums.
 * @param {Page["data"]} data
 * @param {Span} span
 * @param {View} view
 */
function sliceOf(data, span, view) {
  const mine = view.mine === undefined ? data.facts.mine : view.mine === "1";
  const key = JSON.stringify([span, picksOf(view), mine]);
  const known =
    page &&
    [page.shown, page.slice, ...(page.sides ?? [])].find(
      (slice) => slice.data === data && slice.known.get("key") === key,
    );
  const slice = known ?? new Slice(data, span, picksOf(view), mine);
  slice.known.set("key", key);
  return slice;
}

/** @param {View} view @param {boolean} anew @returns {Promise<Page>} */
async function load(view, anew) {
  const wanted = wantedOf(view);
  // What was loaded of a live recording before, up to its end, has since become old.
  const isOld =
    page?.data.facts.recording.live &&
    wanted.to === Infinity &&
    JSON.stringify(wanted) !== JSON.stringify(wantedOf(page.view));
  const data = await source.load(wanted, anew || isOld);
  const from = wanted.last && !source.isServed ? data.extent.to - wanted.last : wanted.from;
  const shown = sliceOf(data, { from, to: wanted.to }, view);
  const frame = extentOf(union(slotsIn(data, shown.span).flatMap((slot) => slot.spans)));
  const slice = view.time ? sliceOf(data, spanFromAddress(view.time) ?? shown.span, view) : shown;
  const isWeight = (/** @type {string | undefined} */ name) =>
    name && data.metrics.get(name)?.addsUp;
  const metric = data.metric([view.column, data.facts.column].find(isWeight) ?? "cpu_s");
  /** @type {Page} */
  const loaded = { view, isServed: source.isServed, data, frame, shown, slice, metric };
  if (view.tab === "compare" && frame.to) {
    loaded.sides = await Promise.all(
      sidesOf(loaded).map(async (span) => sliceOf(await source.load(span), span, view)),
    );
  }
  return loaded;
}

/** @param {Page} next */
function drawPage(next) {
  const { view, data, shown, slice, metric, sides } = next;
  const offered = TABS.filter((tab) => tab.name === view.tab || tab.isOffered(shown));
  const tab = offered.find(({ name }) => name === view.tab) ?? offered[0];
  const tabLink = (/** @type {typeof tab} */ each) =>
    link(
      { tab: each === TABS[0] ? undefined : each.name, zoom: undefined },
      { id: `tab-${each.name}`, "aria-current": each === tab ? "page" : undefined },
      each.title,
    );
  draw(regions.heading, [data, view.zone, view.theme, slice], () => heading(source.isServed, next));
  draw(regions.time, [shown, slice, view.zone, view.follow, view.last], () => timeBar(next));
  draw(regions.charts, [shown, slice, metric, view.zone, sides?.[0], sides?.[1], view.side], () =>
    charts(next),
  );
  draw(regions.slice, [slice, view.zone, sides?.[0], sides?.[1]], () => sliceHeading(next));
  draw(regions.pickers, [slice, metric], () => pickers(next));
  fill(regions.tabs, offered.map(tabLink));
  fill(
    regions.tab,
    slice.slots.length || sides
      ? tab.draw(next)
      : html("section", {}, html("p", {}, "Nothing was recorded in this slice.")),
  );
  document.title = `${data.facts.recording.name} · ${tab.title} · profd`;
}

function revealTabs() {
  const { top } = regions.tabs.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) regions.tabs.scrollIntoView();
}

/** @param {unknown} error */
function showProblem(error) {
  const retry = html("button", { type: "button", click: () => show(true) }, "Try again");
  const allTime = location.hash && link(ALL_TIME, {}, "Show all of the time");
  fill(
    regions.problem,
    html("p", {}, error instanceof Error ? error.message : String(error)),
    source.isServed && retry,
    allTime,
  );
}

/** Whether new data would take something away from under the reader's hands. */
function isInUse() {
  const isEditing =
    document.activeElement?.matches("input, select") && performance.now() - touchedAt < EDITING_MS;
  return (
    document.hidden ||
    isEditing ||
    !getSelection()?.isCollapsed ||
    document.querySelector(".dragging, main :active")
  );
}

/** @param {number} delay In milliseconds. */
function follow(delay) {
  timer = setTimeout(() => (isInUse() ? follow(FOLLOW_MS) : show(true)), delay);
}

/** @param {boolean} anew Asks the server again. */
async function show(anew) {
  const [view, ticket, start] = [readView(), ++turn, performance.now()];
  clearTimeout(timer);
  touchedAt = -Infinity;
  useUtc(view.zone === "UTC");
  document.documentElement.className =
    view.theme === "dark" || view.theme === "light" ? view.theme : "";
  if (!anew || !view.follow) document.body.setAttribute("aria-busy", "true");
  try {
    const next = source.isServed && !location.search ? await listing() : await load(view, anew);
    if (ticket !== turn) return;
    content.hidden = false;
    fill(regions.problem);
    const left = page?.view;
    keepingFocus(() => {
      if (!(next instanceof Element)) return drawPage((page = next));
      fill(regions.heading, heading(false));
      fill(content, next);
    }, "tab");
    // A link that leads to another view may lie far from where that view begins.
    if (left && left.tab !== view.tab && document.activeElement === regions.tab) revealTabs();
  } catch (error) {
    if (ticket !== turn) return;
    // What is on the page would be taken for the answer, unless it is only getting old.
    content.hidden ||= !(anew && view.follow);
    if (!page) fill(regions.heading, heading(source.isServed && Boolean(location.search)));
    showProblem(error);
  }
  document.body.setAttribute("aria-busy", "false");
  if (view.follow && source.isServed && view.tab !== "compare" && page?.data.facts.recording.live) {
    follow(Math.max(FOLLOW_MS, REST_FACTOR * (performance.now() - start)));
  }
}

document.body.append(regions.heading, html("main", {}, regions.problem, content));
document.body.setAttribute("aria-busy", "true");
for (const kind of ["keydown", "pointerdown"])
  addEventListener(kind, () => (touchedAt = performance.now()), true);
addEventListener("popstate", () => show(false));
searchOnSlash(regions.tab);
moveTimesOutOfQuery(source.isServed).then(
  (isLeaving) => (isLeaving ? undefined : show(false)),
  (error) => {
    fill(regions.heading, heading(true));
    showProblem(error);
    document.body.setAttribute("aria-busy", "false");
  },
);
