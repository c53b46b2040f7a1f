// Where the frames of a flame graph go. Only those that can be seen are laid out.

/** @typedef {import("./tree.js").Tree} Tree */

/**
 * A frame or, with `crowd`, all the callees of `node` that are too narrow to be drawn apart.
 * Positions are shares of the graph's width.
 * @typedef {{node: number, depth: number, left: number, width: number, isCaller?: boolean, crowd?:
 *   number[]}} Box
 */

const MOST_BOXES = 3000;

/**
 * Each box is followed by those below it.
 * @param {Tree} tree
 * @param {number} zoom
 * @param {number} leastShare
 * @returns {Box[]}
 */
export function layOut(tree, zoom, leastShare) {
  const callers = tree.path(zoom).slice(0, -1);
  /** @type {Box[]} */
  const boxes = callers.map((node, depth) => ({ node, depth, left: 0, width: 1, isCaller: true }));
  const whole = tree.width[zoom];
  const add = (
    /** @type {number} */ node,
    /** @type {number} */ depth,
    /** @type {number} */ left,
  ) => {
    boxes.push({ node, depth, left, width: tree.width[node] / whole || 1 });
    const [wide, crowd] = [
      /** @type {{child: number, place: Place}[]} */ ([]),
      /** @type {number[]} */ ([]),
    ];
    let [at, crowded] = [left, 0];
    for (const child of tree.children(node)) {
      if (tree.width[child] >= leastShare * whole) {
        wide.push({ child, place: tree.place(child) });
      } else {
        crowd.push(child);
        crowded += tree.width[child];
      }
    }
    const text = (/** @type {Place} */ { name, file }) => `${name}\0${file}`;
    wide.sort(({ place: a }, { place: b }) =>
      text(a) === text(b) ? a.line - b.line : text(a) < text(b) ? -1 : 1,
    );
    for (const { child } of wide) {
      add(child, depth + 1, at);
      at += tree.width[child] / whole;
    }
    if (crowded) boxes.push({ node, depth: depth + 1, left: at, width: crowded / whole, crowd });
  };
  add(zoom, callers.length, 0);
  return boxes.length > MOST_BOXES && leastShare < 1 ? layOut(tree, zoom, 2 * leastShare) : boxes;
}

/**
 * The box that a key leads to, if any.
 * @param {Box[]} boxes
 * @param {Box} from
 * @param {string} key
 */
export function neighbour(boxes, from, key) {
  const at = boxes.indexOf(from);
  const isBeside = (/** @type {Box} */ box) => box.depth === from.depth;
  const after = boxes.slice(at + 1);
  const end = after.findIndex((box) => box.depth <= from.depth);
  const callees = after
    .slice(0, end < 0 ? undefined : end)
    .filter((box) => box.depth === from.depth + 1);
  return new Map([
    ["ArrowLeft", boxes.slice(0, at).findLast(isBeside)],
    ["ArrowRight", after.find(isBeside)],
    ["ArrowUp", boxes.slice(0, at).findLast((box) => box.depth < from.depth)],
    ["ArrowDown", callees.sort((a, b) => b.width - a.width)[0]],
    ["Home", boxes[0]],
  ]).get(key);
}
