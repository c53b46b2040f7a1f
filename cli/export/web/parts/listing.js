// A server's first screen: its recordings, and the services and hosts of its fleet.
import { addressOnServer, ask, inPlainWords } from "../data/source.js";
import { html } from "../dom.js";
import { seconds } from "../format.js";
import { moment } from "../time.js";
import { grid } from "./grid.js";
import { section } from "./page.js";

/**
 * The zone and the colours come along.
 * @param {Record<string, string>} query
 * @param {string} view
 * @param {Child} text
 */
const opening = (query, view, text) =>
  html(
    "a",
    {
      href: `?${new URLSearchParams(query)}#${[location.hash.slice(1), view].filter(Boolean).join("&")}`,
    },
    text,
  );

/**
 * @template Row
 * @param {string} id
 * @param {Listed<Row>} listed
 * @param {import("./grid.js").Column<Row>[]} columns
 * @param {Child} none
 */
function table(id, { list, problem }, columns, none) {
  if (!list)
    return html(
      "p",
      { class: "problem" },
      `The server cannot get at these just now. ${inPlainWords(problem ?? "")}`,
    );
  return list.length ? grid({ id, label: id, columns, rows: list }) : html("p", {}, none);
}

/** @param {Listed<Recording>} listed */
function recordings({ list, problem }) {
  const open = (
    /** @type {Recording} */ { id },
    /** @type {string} */ view,
    /** @type {string} */ text,
  ) => opening({ id: String(id) }, view, text);
  const newest = list?.toSorted((a, b) => Number(b.live) - Number(a.live) || b.start - a.start);
  return table(
    "recordings",
    { list: newest, problem },
    [
      { title: "Name", kind: "text name", cell: (each) => open(each, "", each.name) },
      {
        title: "State",
        kind: "text",
        cell: (each) => [each.state, " ", each.live && open(each, "last=1m&follow=1", "follow")],
      },
      { title: "From", kind: "text", cell: (each) => moment(each.start) },
      { title: "To", kind: "text", cell: (each) => (each.end ? moment(each.end) : "now") },
      { title: "Command", kind: "text wide", cell: (each) => html("code", {}, each.command) },
    ],
    [
      "There are none that this server's user may read. Start one with ",
      html("code", {}, "sudo profd attach PID"),
      ".",
    ],
  );
}

/** @param {string} label @param {string} title @param {Listing["services"]} listed */
function fleetPart(label, title, listed) {
  return (
    listed &&
    section(
      `${label}-list`,
      title,
      "that pushed within a day",
      table(
        `${label}s`,
        listed,
        [
          {
            title: "Name",
            kind: "text name",
            cell: ({ name }) => opening({ fleet: `${label}=${name}` }, "last=1d", name),
          },
          { title: "CPU time", cell: ({ cpu }) => seconds(cpu) },
        ],
        "There are none.",
      ),
    )
  );
}

export async function listing() {
  /** @type {Listing} */
  const listed = await ask(addressOnServer("recordings.json"));
  const paths = [
    "metrics",
    "debug/pprof/profile?seconds=10",
    "debug/pprof/heap",
    "debug/pprof/allocs",
  ];
  const byLabels = html(
    "form",
    { class: "bar" },
    html(
      "label",
      {},
      "By service and labels ",
      html("input", {
        name: "fleet",
        required: true,
        size: 30,
        placeholder: "web,env=prod,track!=canary",
      }),
    ),
    html("button", {}, "Show"),
  );
  return html(
    "div",
    { id: "listing" },
    section("recording-list", "On this host", "", recordings(listed.recordings)),
    listed.services && [
      section("by-labels", "In the fleet", "", byLabels),
      fleetPart("service", "Services", listed.services),
      fleetPart("host", "Hosts", listed.hosts),
    ],
    html(
      "p",
      { class: "dim" },
      "For scrapers: ",
      paths.map((href, at) => [at > 0 && ", ", html("a", { href }, `/${href.split("?")[0]}`)]),
    ),
  );
}
