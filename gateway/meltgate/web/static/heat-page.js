// One heat's report.

import { address, asked } from "./addresses.js";
import { curve } from "./curve.js";
import { html, into, show } from "./dom.js";
import { refresh, repeat } from "./feed.js";
import { followHeadline } from "./frame.js";
import { againstAim, probeName, superheat, table } from "./tables.js";
import { clock, date, mark, number, signed, value } from "./values.js";
import { waterfall } from "./waterfall.js";

const FRESH_MS = 15000;
const report = document.querySelector("#report");
const which = { id: report.dataset.heat, at: asked().at };

function draw(heat) {
  const { legs, grade } = heat;
  const steel = legs.findLast((leg) => leg.steel_t)?.steel_t;
  const about = [
    grade && `Grade ${grade}`,
    steel && `${number(steel)} t`,
    date(legs[0].began, true),
  ];
  into("#about", about.filter(Boolean).join(" · "));
  into("#results", html("h2", {}, "Results against aims"), results(legs));
  curves(heat);
  into("#balances", html("h2", {}, "Where the heat went"), balances(legs));
  into("#probes", html("h2", {}, "Probes against forecasts"), probes(legs));
  into("#advice", html("h2", {}, "Advice against what was done"), advice(legs));
}

/** Once the heat is tapped, its blow has axes of its own: that rise would flatten all the rest. */
function curves(heat) {
  const [blow, rest] = ["#blow", "#curve"].map((id) => document.querySelector(id));
  const [first] = heat.legs;
  blow.hidden = first.stage !== "bof" || first.ended === null;
  if (!blow.hidden)
    show(blow, curve(blow, { ...heat, legs: [first], ways: [] }, { fromTap: false }));
  show(rest, curve(rest, heat, { fromTap: true }));
}

const amount = (size, unit, decimals) => size !== null && `${number(size, decimals)}\u00a0${unit}`;

function results(legs) {
  const until = (leg) => (leg.ended === null ? "now" : clock(leg.ended));
  return table(legs, {
    Station: (leg) => html("b", {}, leg.station),
    Stay: (leg) => `${clock(leg.began)} to ${until(leg)}${leg.aborted ? ", aborted" : ""}`,
    Arrival: (leg) => leg.stage !== "caster" && amount(leg.arrival_c, "°C"),
    End: (leg) => againstAim(leg.end_c, leg.aim_c, "°C", leg.verdicts.end),
    Aim: (leg) => amount(leg.aim_c, "°C"),
    Target: ({ target }) => target && [mark(target[4]), amount(target[1], "°C")],
    Carbon: (leg) => againstAim(leg.end_carbon_pct, leg.aim_carbon_pct, "%", leg.verdicts.carbon),
    "Carbon aim": (leg) => amount(leg.aim_carbon_pct, "%", 3),
    "At the caster": (leg) => leg.stage === "caster" && amount(leg.arrival_c, "°C"),
    Superheat: superheat,
    "Superheat aim": (leg) => leg.arrival_aim_c && amount(leg.arrival_aim_c - leg.liquidus_c, "K"),
    Energy: (leg) => amount(leg.energy_kwh, "kWh"),
    Reblows: (leg) => leg.reblows,
  });
}

function balances(legs) {
  const card = ({ station, balance, ended }) =>
    html(
      "div",
      { class: "card" },
      html("h3", {}, station, ended === null && html("span", { class: "note" }, "as forecast now")),
      waterfall(balance),
    );
  const cards = legs.filter((leg) => leg.balance).map(card);
  if (cards.length > 0) return html("div", { class: "balances" }, cards);
  return html("p", { class: "card note" }, "No heat balance was served for this heat.");
}

const ofEachLeg = (legs, key) =>
  legs.flatMap((leg) => (leg[key] ?? []).map((row) => ({ ...row, station: leg.station })));

function probes(legs) {
  const error = ({ measured, forecast }) => {
    if (!forecast) return null;
    const [size, carbon] = [forecast.value - measured.value, measured.unit === "%"];
    const outside =
      forecast.low !== null && !(forecast.low <= measured.value && measured.value <= forecast.high);
    return [
      carbon ? `${signed(size, 3)} %` : `${signed(size)} K`,
      outside && html("span", { class: "miss" }, " outside"),
    ];
  };
  return table(
    ofEachLeg(legs, "measurements"),
    {
      Station: (row) => row.station,
      Time: (row) => clock(row.time),
      Probe: (row) => probeName(row.signal),
      Measured: ({ measured }) => (measured.quality === "bad" ? "voided" : value(measured)),
      Forecast: ({ forecast }) => (forecast ? value(forecast) : "–"),
      Error: error,
    },
    "The journal has no probes for this heat.",
  );
}

function advice(legs) {
  const matters = ({ advised, used }) => Math.round(advised?.value) || Math.round(used?.value);
  const followed = (row) =>
    row.followed === null ? "–" : row.followed ? "yes" : html("span", { class: "miss" }, "no");
  return table(
    ofEachLeg(legs, "advice").filter(matters),
    {
      Station: (row) => row.station,
      Time: (row) => clock(row.time),
      Lever: (row) => row.lever,
      Advised: ({ advised }) => value(advised ?? { quality: "bad" }),
      "Then used": ({ used }) => (used ? value(used) : "–"),
      Followed: followed,
    },
    "The journal has nothing advised or used for this heat.",
  );
}

const csv = new URL(location);
csv.searchParams.set("format", "csv");
document.querySelector("#csv").href = csv;
document.querySelector("#print").addEventListener("click", () => print());
followHeadline();
repeat(3000, () => refresh(report, address("data/heat", which), FRESH_MS, draw));
