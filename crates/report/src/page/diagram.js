// A rebalance's messages as a sequence diagram: the coordinator on the left, and time running down.

import { html, svg } from "./dom.js";
import { count, lasting } from "./format.js";
import { clipped, clippedName, textWidth } from "./surface.js";

const STEP = 24;
const COORDINATOR_X = 92;
/** The diagram's text is a little larger than the timeline's, which is what gets measured. */
const LARGER = 12 / 11;
/** A longer silence gets a line of its own. */
const SILENCE_MS = 200;

/** @param {Layout} run @param {Rebalance} rebalance @param {number[]} members @param {number} room */
export function diagram(run, rebalance, members, room) {
  const arrows = rebalance.arrows.filter(([, member]) => members.includes(member));
  /** @param {Arrow} arrow */
  const caption = ([, , , text, times]) => (times > 1 ? `${text} ×${count(times)}` : text);
  const longest = Math.max(0, ...arrows.map((arrow) => textWidth(caption(arrow)) * LARGER));
  const pitch = Math.max(104, Math.min(240, (room - COORDINATOR_X - 20) / (members.length + 0.5)));
  const width = COORDINATOR_X + Math.max(pitch * (members.length + 0.5), longest + 20);
  /** @param {number} member */
  const xOf = (member) => COORDINATOR_X + pitch * (members.indexOf(member) + 1);

  const actors = svg("svg", { class: "actors", width, height: 38, viewBox: `0 0 ${width} 38` });
  /** @param {number} x @param {string} name @param {string} roles */
  const actor = (x, name, roles) =>
    actors.append(
      svg(
        "text",
        { class: "name", x, y: 14, "text-anchor": "middle" },
        clippedName(name, pitch * 0.76),
        svg("title", {}, name),
      ),
      svg("text", { class: "note", x, y: 30, "text-anchor": "middle" }, clipped(roles, pitch * 0.9)),
    );
  actor(COORDINATOR_X, "coordinator", "");
  for (const member of members) {
    const roles = rebalance.roles.filter(([who]) => who === member).map(([, role]) => role);
    actor(xOf(member), run.names[member], roles.join(", "));
  }

  const rows = [];
  let y = 0;
  /** @param {string} text */
  const note = (text) => rows.push(svg("text", { class: "note", x: COORDINATOR_X + 10, y: (y += STEP) - 4 }, text));
  for (const [index, arrow] of arrows.entries()) {
    const [at, member, request, text] = arrow;
    const silence = at - (arrows[index - 1]?.[0] ?? at);
    if (silence >= SILENCE_MS) note(`⋮ ${lasting(silence)} later`);
    y += STEP;
    const [tail, tip] = request ? [xOf(member), COORDINATOR_X] : [COORDINATOR_X, xOf(member)];
    const back = request ? 6 : -6;
    // Kafka's error codes are the only words with an underscore.
    const kind = `message ${request ? "request" : "response"}${text.includes("_") ? " error" : ""}`;
    rows.push(
      svg(
        "g",
        { class: kind },
        svg(
          "text",
          { class: "note", x: COORDINATOR_X - 10, y: y + 4, "text-anchor": "end" },
          `${(at / 1e3).toFixed(3)} s`,
        ),
        svg("text", { x: COORDINATOR_X + 10, y: y - 5 }, caption(arrow)),
        svg("path", { class: "shaft", d: `M${tail} ${y}H${tip}` }),
        svg("path", { d: `M${tip + back} ${y - 4}l${-back} 4l${back} 4` }),
      ),
    );
  }
  const height = y + STEP / 2;
  const lives = [COORDINATOR_X, ...members.map(xOf)].map((x) => svg("path", { class: "life", d: `M${x} 0V${height}` }));
  const body = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, ...lives, ...rows);
  return html("div", { class: "diagram", tabindex: 0, role: "group", "aria-label": "Sequence diagram" }, actors, body);
}
