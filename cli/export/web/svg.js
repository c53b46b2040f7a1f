
// The controls of a flame graph that is a file of its own.
{
  const root = document.documentElement;
  const status = root.querySelector(".status");
  const flame = attachFlame(root.querySelector(".frames"), (text) => (status.textContent = text));
  const box = document.createElementNS(root.namespaceURI, "foreignObject");
  const input = document.createElementNS("http://www.w3.org/1999/xhtml", "input");
  for (const [name, value] of Object.entries({ x: "79%", y: 8, width: "20%", height: 30 })) {
    box.setAttribute(name, value);
  }
  Object.assign(input, { type: "search", placeholder: "Search" });
  input.addEventListener("input", () => flame.search(input.value));
  box.append(input);
  root.append(box);
}
