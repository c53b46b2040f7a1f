// A flame graph to zoom, search and walk through with the keyboard, for the page and for SVG files.
import { readView, remember } from "../address.js";
import { button, dim, fill, html, keepScroll } from "../dom.js";
import { amount, change, count, counted, percent, where } from "../format.js";
import { layOut, neighbour } from "./layout.js";

/** @typedef {import("./layout.js").Box} Box */

/**
 * @typedef {object} FlameOptions
 * @property {import("./tree.js").Tree} tree
 * @property {Unit} unit
 * @property {boolean} byLine Whether a function's lines have frames of their own.
 * @property {string} [per] In a comparison of rates, "second" or the like.
 * @property {(place: Place) => Child} [actions] Offered for the frame that is being read.
 * @property {Child} [controls] Put beside the search box.
 */

const ROW_PX = 20;
const LEAST_FRAME_PX = 3;
const LEAST_LABEL_PX = 28;
const MOST_LISTED = 100;
// A change of less than this share of the whole is drawn paler.
const FULL_COLOUR_SHARE = 0.02;
const HINT = "Click a frame to zoom in. The arrow keys move, Enter zooms and Escape zooms out.";

class FlameGraph {
  /** @param {FlameOptions} options */
  constructor(options) {
    const view = readView();
    this.options = options;
    this.tree = options.tree;
    /** @type {ReturnType<FlameOptions["tree"]["names"]> | undefined} */
    this.knownNames = undefined;
    this.zoom = view.zoom ? this.names.find(view.zoom) : 0;
    /** @type {Box[]} */
    this.boxes = [];
    /**
     * The box that the keyboard is on, and that is read out below the graph.
     * @type {Box | undefined}
     */
    this.current = undefined;
    /** @type {Box | undefined} */
    this.lastRead = undefined;
    this.found = this.tree.search("");
    this.foundAt = -1;
    this.input = html("input", {
      id: "flame-search",
      type: "search",
      placeholder: "Search frames",
      "aria-label": "Search frames",
      value: view.q,
      input: () => this.search(true),
      keydown: (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1),
    });
    this.status = html("span", { id: "flame-found", role: "status" });
    this.steps = html(
      "span",
      { class: "steps" },
      button("flame-previous", "↑", () => this.step(-1), { "aria-label": "Previous match" }),
      button("flame-next", "↓", () => this.step(1), { "aria-label": "Next match" }),
    );
    this.frames = html("div", {
      class: "boxes",
      role: "tree",
      "aria-label": "Flame graph",
      click: (event) => this.open(this.boxAt(event)),
      keydown: (event) => this.press(event),
      focusin: (event) => this.select(this.boxAt(event)),
      pointerover: (event) => this.read(this.boxAt(event) ?? this.current),
      pointerleave: () => this.read(this.current),
    });
    this.scroller = html("div", { class: "scroll" }, this.frames);
    this.reading = html("p", { id: "flame-reading" });
    this.list = html("div", { class: "crowd-list" });
    const search = html("div", { class: "search" }, this.status, this.steps, this.input);
    this.element = html(
      "div",
      { class: "flame" },
      html("div", { class: "bar" }, options.controls, search),
      this.scroller,
      this.reading,
      this.list,
    );
    this.search(false);
    keepScroll(
      this.scroller,
      () => `flame ${view.tab} ${view.column} ${this.zoom && readView().zoom} ${this.input.value}`,
      () => (view.zoom || view.q) && this.scrollTo(this.bestMatch() ?? this.current),
    );
  }

  get names() {
    return (this.knownNames ??= this.tree.names(this.options.byLine));
  }

  /** @param {Event} event @returns {Box | undefined} */
  boxAt(event) {
    return this.boxes[Number(/** @type {Element} */ (event.target).getAttribute("data-box") ?? -1)];
  }

  /** @param {Box} box */
  elementOf(box) {
    return /** @type {HTMLElement} */ (this.frames.children[this.boxes.indexOf(box)]);
  }

  /** @param {number[]} nodes */
  amounts(nodes) {
    const { unit, per } = this.options;
    const [first, second] = this.tree.totals.map((totals) =>
      nodes.reduce((sum, node) => sum + totals[node], 0),
    );
    if (second === undefined)
      return `${amount(unit, first)}, ${percent(first / this.tree.width[0])}`;
    return `${amount(unit, first)} → ${amount(unit, second)}${per ? ` per ${per}` : ""}, ${change(first, second)}`;
  }

  /** @param {Box} box */
  title({ node, crowd }) {
    if (crowd) return counted(crowd.length, "narrow frame");
    const place = this.tree.place(node);
    return place.file && place.name !== where(place)
      ? `${place.name} (${where(place)})`
      : place.name;
  }

  /** A class, and for a change how strong its colour is. @param {number} node */
  colour(node) {
    const [before, after] = this.tree.totals;
    if (!after) {
      const { name, kind } = this.tree.place(node);
      return { kind: `kind${kind} shade${(name.length + name.charCodeAt(name.length >> 1)) % 3}` };
    }
    const base = Math.max(
      before[node],
      after[node],
      FULL_COLOUR_SHARE * Math.max(before[0], after[0]),
    );
    return {
      kind: after[node] > before[node] ? "grew" : "shrank",
      strength: Math.abs(after[node] - before[node]) / base || 0,
    };
  }

  draw() {
    const { tree } = this;
    const [matches, holdsMatch] = [
      new Set(this.found.nodes),
      new Float64Array(this.found.nodes.length && tree.size),
    ];
    for (let node = holdsMatch.length - 1; node > 0; node--) {
      if (matches.has(node)) holdsMatch[node] = tree.width[node];
      holdsMatch[tree.parent[node]] += holdsMatch[node];
    }
    this.boxes = layOut(tree, this.zoom, LEAST_FRAME_PX / innerWidth);
    fill(
      this.frames,
      this.boxes.map((box, at) => {
        const { node, crowd, depth, left, width } = box;
        const { kind, strength } = crowd ? { kind: "crowd", strength: 0 } : this.colour(node);
        const isMatch = crowd ? crowd.some((each) => holdsMatch[each]) : matches.has(node);
        return html(
          "div",
          {
            class: `${kind}${box.isCaller ? " caller" : ""}${isMatch ? " match" : ""}`,
            style: `left:${100 * left}%;width:${100 * width}%;top:${depth * ROW_PX}px;--strength:${100 * (strength ?? 0)}%`,
            id: crowd ? undefined : `frame-${at}`,
            role: "treeitem",
            tabindex: -1,
            "data-box": at,
            "aria-level": depth + 1,
            "aria-selected": false,
            "aria-label": `${this.title(box)}: ${this.amounts(crowd ?? [node])}`,
          },
          width * innerWidth >= LEAST_LABEL_PX && this.title(box),
        );
      }),
    );
    this.frames.style.height = `${ROW_PX * (1 + Math.max(...this.boxes.map((box) => box.depth)))}px`;
    this.frames.classList.toggle("searching", Boolean(this.input.value.trim()));
    this.current = undefined;
    this.select(this.boxOf(this.zoom));
    fill(this.list);
  }

  /** @param {number} node */
  boxOf(node) {
    return this.boxes.find((box) => box.node === node && !box.crowd);
  }

  /** @param {Box | undefined} box */
  select(box) {
    if (!box) return;
    for (const each of this.current ? [this.current, box] : [box]) {
      this.elementOf(each).tabIndex = each === box ? 0 : -1;
      this.elementOf(each).setAttribute("aria-selected", String(each === box));
    }
    this.current = box;
    this.read(box);
  }

  /** @param {Box | undefined} box */
  read(box) {
    if (!box || box === this.lastRead) return;
    this.lastRead = box;
    const [place, { own }] = [this.tree.place(box.node), this.tree];
    const itself =
      !box.crowd &&
      own.length === 1 &&
      own[0][box.node] > 0 &&
      `; ${amount(this.options.unit, own[0][box.node])} in itself`;
    const more = box.crowd
      ? dim("Click to list them.")
      : !box.node
        ? dim(HINT)
        : this.options.actions?.(place) || dim(place.file);
    fill(
      this.reading,
      html("b", {}, this.title(box)),
      " ",
      this.amounts(box.crowd ?? [box.node]),
      itself,
      " ",
      more,
    );
  }

  /** @param {Box | undefined} box */
  scrollTo(box) {
    const top = (box?.depth ?? 0) * ROW_PX;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top + 4 * ROW_PX > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 3;
  }

  /** @param {number} node */
  zoomTo(node) {
    if (node !== this.zoom) remember({ zoom: this.names.of(node) }, true);
    this.zoom = node;
    this.draw();
    this.scrollTo(this.current);
  }

  /** @param {Box | undefined} box */
  open(box) {
    if (box?.crowd) return this.listCrowd(box.crowd);
    if (box) this.zoomTo(box.node);
    if (box && this.current) this.elementOf(this.current).focus({ preventScroll: true });
  }

  /** @param {number[]} crowd */
  listCrowd(crowd) {
    const widest = crowd
      .toSorted((a, b) => this.tree.width[b] - this.tree.width[a])
      .slice(0, MOST_LISTED);
    const item = (/** @type {number} */ node) => {
      const box = { node, depth: 0, left: 0, width: 0 };
      return html(
        "li",
        {},
        button(`listed-${node}`, this.title(box), () => this.open(box), { class: "plain" }),
        " ",
        dim(this.amounts([node])),
      );
    };
    const rest =
      crowd.length > widest.length &&
      html(
        "li",
        { class: "dim" },
        `and ${count(crowd.length - widest.length)} more, which a search finds`,
      );
    fill(this.list, html("ul", {}, widest.map(item), rest));
    this.list.querySelector("button")?.focus();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.current || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbour(this.boxes, this.current, event.key);
    if (next) this.elementOf(next).focus();
    else if (event.key === "Enter" || event.key === " ") this.open(this.current);
    else if (event.key === "Escape") this.open(this.boxes[0]);
    else if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
  }

  /** The widest box that is a match or holds one. */
  bestMatch() {
    const boxes = this.boxes.filter(
      (box, at) => !box.isCaller && this.frames.children[at].classList.contains("match"),
    );
    return boxes.length ? boxes.reduce((a, b) => (b.width > a.width ? b : a)) : undefined;
  }

  /** @param {boolean} isTyped */
  search(isTyped) {
    const text = this.input.value;
    [this.found, this.foundAt] = [this.tree.search(text), -1];
    this.draw();
    this.sayFound();
    if (!isTyped) return;
    remember({ q: text || undefined });
    this.element.scrollIntoView({ block: "nearest" });
    this.scrollTo(this.bestMatch() ?? this.current);
  }

  sayFound() {
    const { nodes, width } = this.found;
    const which =
      this.foundAt < 0
        ? counted(nodes.length, "frame")
        : `${count(this.foundAt + 1)} of ${counted(nodes.length, "frame")}`;
    const found = nodes.length
      ? `Matches ${percent(width / this.tree.width[0])} of all, in ${which}`
      : "Nothing matches";
    this.status.textContent = this.input.value.trim() && found;
    this.steps.hidden = !nodes.length;
  }

  /** Goes to another match, and zooms as far as it takes to read it. @param {number} by */
  step(by) {
    const { nodes } = this.found;
    if (!nodes.length) return;
    this.foundAt =
      this.foundAt < 0 && by < 0
        ? nodes.length - 1
        : (this.foundAt + by + nodes.length) % nodes.length;
    const node = nodes[this.foundAt];
    const isReadable = (/** @type {number} */ under) =>
      (this.tree.width[node] / this.tree.width[under]) * innerWidth >= 4 * LEAST_LABEL_PX;
    if (!this.boxOf(node) || !isReadable(this.zoom))
      this.zoomTo(this.tree.path(node).find(isReadable) ?? node);
    if (!this.boxOf(node)) this.zoomTo(node);
    this.select(this.boxOf(node));
    this.scrollTo(this.current);
    this.sayFound();
  }
}

/** Its search and its zoom are in the address. @param {FlameOptions} options */
export const flameGraph = (options) => new FlameGraph(options).element;
