// Each heat's temperature from tap to caster.

import { plot } from "./chart.js";
import { html, inView, keyed, show, svg } from "./dom.js";
import { refresh } from "./feed.js";
import { clock } from "./values.js";

const FRESH_MS = 8000;
const TIME_STEPS_S = [5, 10, 15, 30, 60, 120, 240].map((minutes) => 60 * minutes);
const BEFORE_TAP_S = 300;

export async function refreshHeats(stations) {
  const list = document.querySelector("#heats");
  await refresh(list, "data/heats", FRESH_MS, (heats) => {
    const make = () =>
      html("article", { class: "card" }, html("h3", {}), html("div", { class: "plot" }));
    keyed(
      list,
      heats.map(({ heat }) => heat),
      make,
    ).forEach((card, index) => {
      const { heat, grade, gone } = heats[index];
      show(
        card.firstChild,
        html("bdi", {}, heat),
        html("bdi", { class: "note" }, grade),
        gone && html("span", { class: "phase" }, "gone"),
      );
    });
  });
  // Only curves in view are asked for, so a large shop costs the gateway no more than a small one.
  for (const card of [...list.children].filter(inView)) {
    await refresh(card, `data/heat?id=${encodeURIComponent(card.dataset.key)}`, FRESH_MS, (curve) =>
      show(card.lastChild, chart(card.lastChild, curve, stations)),
    );
  }
}

function chart(element, { time, legs, ways }, stations) {
  const lines = [...legs.map((leg) => leg.points), ...ways];
  const [first] = legs;
  // Once the heat is tapped, the whole blow's rise would flatten all that follows.
  const tapped = stations[first.station] === "bof" && first.ended;
  const tapFrom =
    tapped && Math.min(first.ended - BEFORE_TAP_S, (first.probes.at(-1)?.[0] ?? Infinity) - 60);
  const start = Math.max(first.began, tapFrom || 0);
  const points = lines.flat().filter(([at, value]) => value !== null && at >= start);
  const probes = legs.flatMap((leg) => leg.probes).filter(([at]) => at >= start);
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
  const { x, y, top, bottom, path, draw } = plot(
    element,
    [start, end + (end - start) / 50],
    [Math.min(...values) - 5, Math.max(...values) + 5],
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
  const target = (leg, [x1, x2] = span(leg), [, value, , , quality] = leg.target) =>
    svg(
      "line",
      { class: `target ${quality}`, x1, x2, y1: y(value), y2: y(value) },
      svg("title", {}, `Target ${value.toFixed(0)} °C, ${quality}`),
    );
  const band = (run) =>
    run.every(([, , low, high]) => low !== null && high !== null) &&
    svg("path", {
      class: "band",
      d: path([...run.map((p) => [p[0], p[2]]), ...run.map((p) => [p[0], p[3]]).reverse()]),
    });
  const probe = ([at, value, quality]) =>
    svg(
      "circle",
      { class: `probe ${quality}`, cx: x(at), cy: y(value), r: 3.5 },
      svg("title", {}, `Probe ${value.toFixed(0)} °C at ${clock(at)}, ${quality}`),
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
      probes.map(probe),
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
