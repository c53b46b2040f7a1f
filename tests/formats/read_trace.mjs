// Prints what the trace engine of Chrome's DevTools makes of a file. usage: ENGINE FILE
const { analyzeTrace } = await import(process.argv[2]);
const { data } = (await analyzeTrace(process.argv[3])).parsedTrace;

const span = ({ entry, children }) => ({
  name: entry.name,
  start: entry.ts / 1e6,
  elapsed: entry.dur / 1e6,
  children: children.map(span),
});
const tracks = [];
for (const [pid, { threads }] of data.Renderer.processes) {
  for (const { name, tree } of threads.values()) {
    const spans = [...(tree?.roots ?? [])].filter(({ entry }) => entry.ph === "X").map(span);
    if (spans.length) tracks.push({ process: data.Meta.processNames.get(pid)?.args.name, name, spans });
  }
}
console.log(JSON.stringify(tracks));
