// Stacks merged from the root, as a flame graph shows them. Node 0 is the root, and a node comes
// after its parent.
import { withCallees } from "../data/passes.js";

export class Tree {
  /**
   * @param {(node: number) => Place} place What a node is called.
   * @param {number} most No more nodes than this are added.
   * @param {number} sides 2 for a comparison.
   */
  constructor(place, most, sides = 1) {
    const list = () => new Int32Array(most + 1).fill(-1);
    this.place = place;
    this.size = 1;
    this.parent = list();
    /** Nodes with the same label are the same code. */
    this.label = list();
    this.firstChild = list();
    this.sibling = list();
    /** For each side and node. @type {Float64Array[]} */
    this.own = Array.from({ length: sides }, () => new Float64Array(most + 1));
    /** The same with the children, once `finish` has run. @type {Float64Array[]} */
    this.totals = [];
    /** The sum of the sides' totals. @type {Float64Array} */
    this.width = new Float64Array();
    /** A hash table of the nodes by parent and label. A Map would take most of a page's opening. */
    this.index = new Int32Array(2 ** Math.ceil(Math.log2(2 * most + 2)));
  }

  /** Returns the node, which is added if it is new. @param {number} parent @param {number} label */
  child(parent, label) {
    const mask = this.index.length - 1;
    let at = (Math.imul(Math.imul(parent, 40503) + label, 2654435761) >>> 7) & mask;
    for (let node; (node = this.index[at]); at = (at + 1) & mask) {
      if (this.parent[node] === parent && this.label[node] === label) return node;
    }
    const node = (this.index[at] = this.size++);
    this.parent[node] = parent;
    this.label[node] = label;
    this.sibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  finish() {
    this.totals = this.own.map((own) => withCallees(own.subarray(0, this.size), this.parent));
    const [first, second] = this.totals;
    this.width = second ? first.map((total, node) => total + second[node]) : first;
    return this;
  }

  /** @param {number} node */
  children(node) {
    const children = [];
    for (let child = this.firstChild[node]; child >= 0; child = this.sibling[child])
      children.push(child);
    return children;
  }

  /** From the root down to the node. @param {number} node */
  path(node) {
    const path = [];
    for (let at = node; at >= 0; at = this.parent[at]) path.push(at);
    return path.reverse();
  }

  /**
   * Remembers for each label what `work` gives for its first node.
   * @template T
   * @param {(place: Place) => T} work
   */
  byLabel(work) {
    /** @type {T[]} */
    const known = [];
    return (/** @type {number} */ node) => (known[this.label[node]] ??= work(this.place(node)));
  }

  /**
   * The nodes whose name or path holds the text, the widest first, and the width that they hold
   * together. A match under another one is already counted.
   * @param {string} text
   */
  search(text) {
    const wanted = text.trim().toLowerCase();
    const fits = this.byLabel(({ name, file, line }) =>
      `${name} (${file}:${line})`.toLowerCase().includes(wanted),
    );
    const [isCounted, nodes] = [new Uint8Array(this.size), /** @type {number[]} */ ([])];
    let width = 0;
    for (let node = 1; wanted && node < this.size; node++) {
      isCounted[node] = isCounted[this.parent[node]];
      if (!fits(node)) continue;
      if (!isCounted[node]) width += this.width[node];
      isCounted[node] = 1;
      nodes.push(node);
    }
    return { nodes: nodes.sort((a, b) => this.width[b] - this.width[a]), width };
  }

  /**
   * A short name for each node, which the same chain of calls also has in another tree.
   * @param {boolean} byLine
   */
  names(byLine) {
    const hashOf = this.byLabel(({ name, file, line }) => {
      const text = `${name} ${file} ${byLine ? line : ""}`;
      let hash = 0;
      for (let at = 0; at < text.length; at++)
        hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
      return hash;
    });
    const hashes = new Uint32Array(this.size);
    for (let node = 1; node < hashes.length; node++)
      hashes[node] = Math.imul(hashes[this.parent[node]] + 1, 2654435761) ^ hashOf(node);
    return {
      of: (/** @type {number} */ node) => (node ? hashes[node].toString(36) : undefined),
      find: (/** @type {string} */ name) => Math.max(hashes.indexOf(parseInt(name, 36)), 0),
    };
  }
}
