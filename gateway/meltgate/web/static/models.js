// How the models have done lately, which run in shadow, and how much there is to train on.

import { html, show } from "./dom.js";
import { label } from "./values.js";

export function drawModels({ hits, models, labelled_heats: labelled }, live) {
  const stations = Object.keys(live.stations).filter((name) => live.stations[name] !== "caster");
  const rows = stations.flatMap((name) => {
    const scored = Object.keys(hits).filter((tag) => live.tags[tag]?.follows === name);
    const slots = models.filter((slot) => slot.station === name);
    const lines = [
      ...scored.map((tag) => scores(tag.replace(`${name}.`, ""), hits[tag], live.tags[tag])),
      ...slots.filter((slot) => slot.shadow).map((slot) => shadow(slot, live)),
    ];
    const serving = slots.flatMap((slot) => slot.serving ?? []).join("\n") || "No model";
    const owner = html(
      "th",
      { rowspan: Math.max(lines.length, 1), title: serving },
      name,
      html("span", { class: "note" }, `${labelled[name] ?? 0} labelled`),
    );
    return [
      html("tr", { class: "first" }, owner, lines[0]),
      lines.slice(1).map((cells) => html("tr", {}, cells)),
    ];
  });
  const head = ["Heats", "Tag", "Recent probes", "In band", "Mean error"];
  show(
    document.querySelector("#models"),
    stations.length > 0 && [
      html(
        "h2",
        {},
        "Models",
        html("span", { class: "legend" }, "● probe inside the 90% band, ✕ outside"),
      ),
      html(
        "div",
        { class: "card" },
        html(
          "table",
          {},
          html(
            "tr",
            {},
            head.map((word) => html("th", {}, word)),
          ),
          rows,
        ),
      ),
    ],
  );
}

const error = (size, unit) => `${Number(size.toPrecision(2))} ${unit === "°C" ? "K" : unit}`;

function scores(part, probes, { unit, model }) {
  const banded = probes.filter(({ hit }) => hit !== null);
  const mean = probes.reduce((sum, probe) => sum + Math.abs(probe.error), 0) / probes.length;
  const mark = (probe) =>
    html(
      "span",
      {
        class: probe.hit === false && "miss",
        title: `Heat ${probe.heat}: off by ${error(probe.error, unit)}`,
      },
      { true: "●", false: "✕", null: "·" }[probe.hit],
    );
  return [
    html("td", { title: model }, label(part)),
    html(
      "td",
      { class: "hits" },
      probes.length ? probes.map(mark) : html("i", { class: "note" }, "none yet"),
    ),
    html(
      "td",
      { class: "figure" },
      banded.length > 0 && `${banded.filter(({ hit }) => hit).length} of ${banded.length}`,
    ),
    html("td", { class: "figure" }, probes.length > 0 && error(mean, unit)),
  ];
}

function shadow(slot, live) {
  const verdicts = Object.entries(slot.shadow_scores).map(
    ([tag, { candidate, serving, probes }]) => {
      const [ours, theirs] = [candidate, serving].map((size) => error(size, live.tags[tag].unit));
      return html(
        "div",
        {},
        `${tag}: mean error ${ours} against the serving model's ${theirs}, on ${probes} probes`,
      );
    },
  );
  return html("td", { colspan: 4, class: "shadow" }, `${slot.shadow} runs in shadow`, verdicts);
}
