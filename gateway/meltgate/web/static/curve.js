// A heat's temperature from charge to tundish.

import { plot } from "./chart.js";
import { html, svg } from "./dom.js";
import { MARKS, clock } from "./values.js";

const TIME_STEPS_S = [5, 10, 15, 30, 60, 120, 240].map((minutes) => 60 * minutes);
const BEFORE_TAP_S = 300;

/** With `fromTap`, a tapped heat's blow is left out, since its rise flattens all that follows. */
export function curve(element, { time, legs, ways }, { fromTap }) {
  const lines = [...legs.flatMap((leg) => [leg.points, leg.tundish]), ...ways];
  const [first] = legs;
  const tapped = fromTap && first.stage === "bof" && first.ended;
  const tapFrom =
    tapped && Math.min(first.ended - BEFORE_TAP_S, (first.probes.at(-1)?.[0] ?? Infinity) - 60);
  const start = Math.max(first.began, tapFrom || 0);
  const points = lines.flat().filter(([at, value]) => value !== null && at >= start);
  const probes = legs
    .flatMap((leg) => leg.probes)
    .filter(([at, , quality]) => at >= start && quality !== "bad");
  const values = [
    ...points.flatMap(([, value, low, high]) => [value, low ?? value, high ?? value]),
    ...probes.map(([, value]) => value),
    ...legs.flatMap((leg) => leg.target?.[1] ?? []),
  ];
  if (values.length === 0) return html("p", { class: "note" }, "No temperature is known yet.");

  const end = Math.max(
    start + 600,
    ...legs.map((leg) => leg.ended ?? time),
    ...points.map(([at]) => at),
  );
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const room = Math.max(5, (most - least) / 8);
  const { x, y, top, bottom, path, draw } = plot(
    element,
    [start, end + (end - start) / 50],
    [least - room, most + room],
    { xSteps: TIME_STEPS_S, xLabel: clock },
  );
  const span = (leg) => [x(Math.max(leg.began, start)), x(leg.ended ?? time)];
  const stay = (leg, [from, to] = span(leg)) => [
    svg("rect", {
      class: "stay",
      x: from,
      width: Math.max(to - from, 1),
      y: top,
      height: bottom - top,
    }),
    svg(
      "text",
      { class: "x name", x: Math.min((from + to) / 2, element.clientWidth - 26), y: top - 6 },
      leg.station,
    ),
  ];
  // A target looks the same whatever its quality, which its label gives.
  const target = (leg, [x1, x2] = span(leg), [, value, , , quality] = leg.target) =>
    svg(
      "g",
      { class: `target ${quality}` },
      svg("title", {}, `Target ${value.toFixed(0)} °C, ${quality}`),
      svg("line", { x1, x2, y1: y(value), y2: y(value) }),
      MARKS[quality] && svg("text", { x: x1 + 2, y: y(value) - 4 }, `${MARKS[quality]} target`),
    );
  const band = (run) =>
    run.every(([, , low, high]) => low !== null && high !== null) &&
    svg("path", {
      class: "band",
      d: path([...run.map((p) => [p[0], p[2]]), ...run.map((p) => [p[0], p[3]]).reverse()]),
    });
  const probe = ([at, value, quality], centre = { cx: x(at), cy: y(value) }) =>
    svg(
      "g",
      {},
      svg("title", {}, `Probe ${value.toFixed(0)} °C at ${clock(at)}, ${quality}`),
      svg("circle", { class: "reach", r: 12, ...centre }),
      svg("circle", { class: `probe ${quality}`, r: 3.5, ...centre }),
    );
  const stretches = lines.flatMap(runs);
  return draw(
    "Temperature against time",
    legs.map((leg) => stay(leg)),
    [
      stretches.map(band),
      legs.filter((leg) => leg.target).map((leg) => target(leg)),
      stretches.map((run) =>
        svg("path", {
          class: `line ${run[0][4]}`,
          d: path(run.length > 1 ? run : [run[0], run[0]]),
        }),
      ),
      probes.map((each) => probe(each)),
    ],
  );
}

/** Stretches of one quality. Nothing is drawn across a time when there was no value. */
function runs(points) {
  const found = [];
  points.forEach((point, index) => {
    const before = points[index - 1];
    if (point[1] === null) return;
    if (before?.[1] != null && before[4] === point[4]) found.at(-1).push(point);
    else found.push([point]);
  });
  return found;
}
