// Reads the lists of numbers that cli/export/pack.c writes. A list is decoded when it is first
// used.

/**
 * @param {Uint8Array} bytes
 * @param {number} at
 * @param {Int32Array | Float64Array} into
 * @param {boolean} holdsSteps
 */
function decode(bytes, at, into, holdsSteps) {
  let last = 0;
  for (let i = 0; i < into.length; i++) {
    let byte = bytes[at++];
    const isNegative = byte & 1;
    let size = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) size += ((byte = bytes[at++]) & 127) * scale;
    into[i] = last + (isNegative ? -size - 1 : size);
    if (holdsSteps) last = into[i];
  }
  return into;
}

export class Lists {
  /** @param {Pack["lists"]} index @param {Uint8Array} bytes */
  constructor(index, bytes) {
    this.index = index;
    this.bytes = bytes;
    /** @type {Map<string, Int32Array | Float64Array>} */
    this.decoded = new Map();
  }

  /** @param {string} name @param {Int32ArrayConstructor | Float64ArrayConstructor} Type */
  get(name, Type) {
    const [offset, count, holdsSteps] = this.index[name] ?? [0, 0, false];
    const list = this.decoded.get(name) ?? decode(this.bytes, offset, new Type(count), holdsSteps);
    this.decoded.set(name, list);
    return list;
  }

  /** A list of small numbers. One that was never written is empty. @param {string} name */
  ids(name) {
    return /** @type {Int32Array} */ (this.get(name, Int32Array));
  }

  /** @param {string} name */
  numbers(name) {
    return /** @type {Float64Array} */ (this.get(name, Float64Array));
  }

  /**
   * The lists "group.member" side by side, as one object for each place in them.
   * @template {string} Member
   * @param {string} group @param {Member[]} members
   */
  records(group, members) {
    const lists = members.map((member) => this.numbers(`${group}.${member}`));
    return Array.from(lists[0], (_, at) => {
      const record = /** @type {Record<Member, number>} */ ({});
      members.forEach((member, i) => (record[member] = lists[i][at]));
      return record;
    });
  }
}

/** @param {Pack} pack */
export async function unpack(pack) {
  const text = atob(pack.bytes);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  const written = writer.write(deflated).then(() => writer.close());
  const [inflated] = await Promise.all([new Response(inflater.readable).arrayBuffer(), written]);
  return new Lists(pack.lists, new Uint8Array(inflated));
}
