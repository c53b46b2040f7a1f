// Reads the lists of numbers that cli/export/pack.c writes. A list is decoded when it is first
// used.

/** @param {Uint8Array} bytes @param {Pack["lists"][string]} list */
function decode(bytes, [at, count, holdsSteps]) {
  const into = new Float64Array(count);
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
    /** @type {Map<string, Float64Array>} */
    this.knownNumbers = new Map();
    /** @type {Map<string, Int32Array>} */
    this.knownIds = new Map();
  }

  /** A list that was never written is empty. @param {string} name */
  decode(name) {
    return decode(this.bytes, this.index[name] ?? [0, 0, false]);
  }

  /** A list of numbers that fit in 32 bits. @param {string} name */
  ids(name) {
    let list = this.knownIds.get(name);
    if (!list) this.knownIds.set(name, (list = new Int32Array(this.decode(name))));
    return list;
  }

  /** @param {string} name */
  numbers(name) {
    let list = this.knownNumbers.get(name);
    if (!list) this.knownNumbers.set(name, (list = this.decode(name)));
    return list;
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
