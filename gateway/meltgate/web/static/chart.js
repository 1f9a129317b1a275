// Axes and lines, shared by the heats' curves and the spectra.

import { svg } from "./dom.js";

const MARGIN = { left: 48, right: 10, top: 20, bottom: 22 };

/** A plot that fills `element`, with `x` and `y` that turn data into pixels. */
export function plot(element, [x0, x1], [y0, y1], { xSteps, xLabel = String }) {
  const [width, height] = [element.clientWidth, element.clientHeight];
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [top, bottom] = [MARGIN.top, height - MARGIN.bottom];
  const x = (value) => left + ((value - x0) / (x1 - x0)) * (right - left);
  const y = (value) => bottom - ((value - y0) / (y1 - y0)) * (bottom - top);
  const axes = [
    ticks(y0, y1, (bottom - top) / 32).map((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { class: "y", x: left - 6, y: y(value) + 4 }, String(value)),
    ]),
    ticks(x0, x1, (right - left) / 70, xSteps)
      .filter((value) => x(value) < right - 8)
      .map((value) => svg("text", { class: "x", x: x(value), y: height - 5 }, xLabel(value))),
  ];
  const path = (points) =>
    `M${points.map(([a, b]) => `${x(a).toFixed(1)} ${y(b).toFixed(1)}`).join("L")}`;
  const viewBox = `${left} ${top} ${right - left} ${bottom - top}`;
  const area = { x: left, y: top, width: right - left, height: bottom - top, viewBox };
  /** The inner <svg> clips the data to the axes. */
  const draw = (name, behind, data) =>
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name },
      behind,
      axes,
      svg("svg", area, data),
    );
  return { x, y, top, bottom, path, draw };
}

function ticks(from, to, most, steps) {
  const least = (to - from) / Math.max(most, 1);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step =
    steps?.find((s) => s >= least) ?? [1, 2, 5, 10].map((m) => m * decade).find((s) => s >= least);
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}
