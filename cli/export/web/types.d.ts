// What profctl hands to the scripts. All times are microseconds since 1970.

type Unit = "count" | "time" | "bytes" | "ratio";
/** Text, with numbers where it names a time. */
type Sentence = (string | number)[];
/** The start is in it and the end is not. An open end is 0 or Infinity. */
type Span = { from: number; to: number };
type Mark = { name: string; time: number };
/** A piece of code. `file` is the library for native code that has no source. */
type Place = { name: string; file: string; line: number; kind: number };
type Child = Node | string | number | false | null | undefined | Child[];
/** The members of the address after its "#". A missing one has its default. */
type View = Record<string, string | undefined>;

interface Metric {
  name: string;
  title: string;
  help: string;
  unit: Unit;
  merge: "sum" | "max" | "latest" | "peak";
  /** The stored columns that it is made of, as indexes into the list of metrics. */
  needs: number[];
  shown: boolean;
  withCallees: boolean;
  addsUp: boolean;
  flows: boolean;
  heap: boolean;
}

interface Recording {
  id: number;
  name: string;
  state: string;
  live: boolean;
  command: string;
  python: string;
  pid: number;
  rate: number;
  start: number;
  end: number;
  labels: Record<string, string>;
  marks: Mark[];
  fleet?: { hosts: number; shards: number; missing: number };
}

interface Leak {
  file: string;
  name: string;
  line: number;
  rate: number;
  probability: number;
  kept: number;
  stacks: { stack: number; share: number }[];
}

interface Holders {
  pid: number;
  time: number;
  bytes: number;
  rows: { path: string; type: string; bytes: number; count: number }[];
  notes: Sentence[];
}

interface MemoryAccount {
  pids: number[];
  time: number;
  parts: { name: string; bytes: number }[];
  verdict: string;
  notes: Sentence[];
}

interface LastSeen {
  thread: number;
  stack: number;
  alike: number;
  age: number;
  slept: number;
  asleep: boolean;
  current: boolean;
  raised: boolean;
}

/** See cli/export/page_exits.c. Only some have a record, and only some records have stacks. */
interface Exit {
  time: number;
  pid: number;
  words: string;
  process?: number;
  rss?: number;
  threads?: LastSeen[];
  unlisted?: number;
  growth?: { lines: { stack: number; bytes: number }[]; ofHeap: boolean; length: number };
}

/** See cli/export/pack.h. */
interface Pack {
  lists: Record<string, [offset: number, count: number, holdsSteps: boolean]>;
  bytes: string;
}

/** See cli/export/page_data.h. */
interface PageData {
  recording: Recording;
  metrics: Metric[];
  /** The first are news, and the second only qualify the figures. */
  warnings: Sentence[];
  notes: Sentence[];
  /** The flags that narrowed the data before the page got it. */
  filters: string;
  narrowed: boolean;
  picksEndpoints: boolean;
  /** What the page opens with. */
  mine: boolean;
  column: string;
  /** The length of a slot. */
  step: number;
  cores: number;
  sampleNs: number;
  /** When the sampling of a heap last began anew, or 0. */
  anew: number;
  requests: { leftOut: number; shortest: number };
  leaks: { finished: boolean; all: Leak[]; mine: Leak[] };
  exits: { list: Exit[]; leftOut: number };
  looks: { holders: Holders[]; memory?: MemoryAccount };
  strings: string[];
  /** By the index of the path in `strings`. A run is some lines, and the number of its first. */
  sources: Record<number, { problem: Sentence; runs: [number, string][] }>;
  pack: Pack;
}

type Listed<T> = { list?: T[]; problem?: string };

/** See cli/serve/list.c. */
interface Listing {
  recordings: Listed<Recording>;
  services?: Listed<{ name: string; cpu: number }>;
  hosts?: Listed<{ name: string; cpu: number }>;
}

/** See put_tree in cli/export/flame.c. */
interface PictureData {
  strings: string[];
  labels: [name: number, file: number, line: number, kind: number][];
  nodes: [parent: number, label: number, own: number, ownAfter: number][];
  unit: Unit;
  scales: [number, number];
  isDiff: boolean;
  per: string;
}
