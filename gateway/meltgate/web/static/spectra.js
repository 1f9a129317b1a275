// The latest frame of each spectrometer.

import { address } from "./addresses.js";
import { plot } from "./chart.js";
import { html, inView, keyed, show, svg } from "./dom.js";
import { refresh } from "./feed.js";

const FRESH_MS = 4000;
const OLD_FRAME_S = 3;

export function refreshSpectra(stations) {
  const make = (station) =>
    html(
      "div",
      {},
      html(
        "h2",
        {},
        `Flame of ${station}`,
        html(
          "span",
          { class: "legend" },
          html("span", { class: "key counts" }),
          "counts by nm",
          html("span", { class: "key baseline" }),
          "baseline",
        ),
      ),
      html("article", { class: "card" }, html("h3", {}), html("div", { class: "plot" })),
    );
  const panels = keyed(document.querySelector("#spectra"), stations, make).filter(inView);
  return Promise.all(
    panels.map(({ lastChild: card, dataset }) =>
      refresh(card, address("data/spectrum", { id: dataset.key }), FRESH_MS, (frame) => {
        card.classList.toggle("old", frame.age_s > OLD_FRAME_S);
        show(card.firstChild, caption(frame));
        show(card.lastChild, chart(card.lastChild, frame));
      }),
    ),
  );
}

function caption({ age_s, colour, exposure_s, saturated }) {
  const warning = (words) => html("span", { class: "state down" }, words);
  return [
    colour &&
      svg(
        "svg",
        { class: "swatch", viewBox: "0 0 2 2" },
        svg("circle", { cx: 1, cy: 1, r: 1, fill: colour }),
      ),
    html("span", { class: "note" }, colour ? "colour, uncalibrated" : "no colour"),
    html("span", { class: "note" }, `${(1000 * exposure_s).toFixed(1)} ms exposure`),
    saturated && warning("▲ saturated"),
    age_s > OLD_FRAME_S && warning(`✕ no frame for ${age_s.toFixed(0)} s`),
  ];
}

function chart(element, { wavelengths_nm: nm, counts, baseline }) {
  const pairs = (series) =>
    series.map((value, i) => [nm[i], value]).filter(([, value]) => value !== null);
  const highest = Math.max(...counts, ...baseline) || 1;
  const { path, draw } = plot(element, [Math.min(...nm), Math.max(...nm)], [0, 1.05 * highest], {});
  const line = (kind, points) => points.length > 0 && svg("path", { class: kind, d: path(points) });
  return draw(
    "Counts against wavelength",
    [],
    [line("baseline", pairs(baseline)), line("counts", pairs(counts))],
  );
}
