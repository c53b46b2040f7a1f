"use strict";

// Makes the frames that flame.c writes zoom and answer searches. `say` is given a line to show.
function attachFlame(graph, say) {
  const LEAST_LABEL_PX = 28;
  const LEAST_FRAME_PX = 2;
  const callers = [];
  const frames = [...graph.children].map((element) => {
    const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(element.getAttribute(name)));
    const [label, amount] = element.querySelector("title").textContent.split("\n");
    while (callers.length && callers.at(-1).y >= y) callers.pop();
    callers.push({ element, x, y, width, label, amount, caller: callers.at(-1) });
    return callers.at(-1);
  });
  const frameOf = new Map(frames.map((frame) => [frame.element, frame]));
  let focus = frames[0];
  let resting = "Click a frame to zoom in, and the top one or Escape to zoom out.";
  const hint = resting;

  function zoom(to) {
    focus = to;
    const above = new Set();
    for (let frame = to.caller; frame; frame = frame.caller) above.add(frame);
    const pixels = graph.width.baseVal.value || innerWidth;
    let lowest = 0;
    for (const frame of frames) {
      frame.inside = frame === to || Boolean(frame.caller?.inside);
      const width = frame.inside ? (100 * frame.width) / to.width : 100;
      const x = frame.inside ? (100 * (frame.x - to.x)) / to.width : 0;
      frame.element.setAttribute("x", `${x}%`);
      frame.element.setAttribute("width", `${width}%`);
      frame.element.classList.toggle("caller", above.has(frame));
      const seen = above.has(frame) || (frame.inside && (width * pixels) / 100 >= LEAST_FRAME_PX);
      if (seen) lowest = Math.max(lowest, frame.y);
      frame.element.classList.toggle("outside", !seen);
      frame.element.classList.toggle("narrow", (width * pixels) / 100 < LEAST_LABEL_PX);
    }
    graph.setAttribute("height", lowest + frames[0].element.height.baseVal.value);
  }

  function search(text) {
    const wanted = text.trim().toLowerCase();
    let share = 0;
    for (const frame of frames) {
      const matches = Boolean(wanted && frame.caller) && frame.label.toLowerCase().includes(wanted);
      // A match under another one is already counted.
      if (matches && !frame.caller.counted) share += frame.width;
      frame.counted = matches || Boolean(frame.caller?.counted);
      frame.element.classList.toggle("match", matches);
    }
    const caveat = graph.classList.contains("partial") ? " The narrowest frames are left out." : "";
    const found = share ? `Matches ${share.toFixed(1)}% of all.` : "Nothing matches.";
    resting = wanted ? found + caveat : hint;
    say(resting);
  }

  graph.addEventListener("click", (event) => zoom(frameOf.get(event.target.parentNode) ?? focus));
  graph.addEventListener("mouseover", (event) => {
    const frame = frameOf.get(event.target.parentNode);
    say(frame ? `${frame.amount} · ${frame.label}` : resting);
  });
  graph.addEventListener("mouseout", () => say(resting));
  addEventListener("keydown", (event) => event.key === "Escape" && zoom(frames[0]));
  addEventListener("resize", () => zoom(focus));
  zoom(focus);
  say(resting);
  return { search };
}
