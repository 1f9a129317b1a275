// A period's results.

import { address, asked, localTime } from "./addresses.js";
import { html } from "./dom.js";
import { askOnce } from "./feed.js";
import { followHeadline } from "./frame.js";
import { probeName, table } from "./tables.js";
import { date, number, signed } from "./values.js";

const percent = ([part, whole]) => `${number((100 * part) / whole)}%`;
const counted = ([part, whole]) => `${part} of ${whole}`;
const share = (pair) =>
  pair[1] > 0 && [
    html("b", {}, percent(pair)),
    " ",
    html("span", { class: "note" }, counted(pair)),
  ];
const tenths = (size) => size !== null && number(size, 1);

function draw(period) {
  const { shop, stations, tolerances, uncounted, changes } = period;
  // The fields hold whole minutes, and the period shown must lie within them.
  const ends = { from: localTime(period.from), to: localTime(60 * Math.ceil(period.to / 60)) };
  for (const field of document.querySelectorAll("input")) field.value = ends[field.name];
  const { bof, lf } = tolerances.end_k;
  const section = (id, title, ...parts) => html("section", { id }, html("h2", {}, title), parts);
  const note = (...words) => html("p", { class: "note" }, words);
  return [
    note(
      `Stays that began from ${date(period.from)} to ${date(period.to, true)}, and have ended. `,
      html("a", { href: address("heats", ends) }, "List these heats"),
    ),
    uncounted > 0 &&
      html("p", { class: "miss" }, `${uncounted} more are still being counted: reload in a while.`),
    tiles(shop),
    section(
      "by-station",
      "By station",
      byStation(stations),
      note(
        `On aim: the first final probe is within ${bof} K at a converter or ${lf} K in a ladle, and carbon within ${tolerances.carbon_pct}%. `,
        `A cold or hot arrival at the caster is over ${tolerances.arrival_k} K from its superheat. `,
        "A stay with no probe or no aim is not judged.",
      ),
    ),
    section(
      "advice",
      "Advice",
      advice(stations, tolerances),
      note(
        "Advice is read after each probe, and when a blow begins. It counts as followed or not only if it was Good, and the amount advised or used was beyond the margin.",
      ),
    ),
    section("errors", "Each model's errors", errors(stations)),
    section("changes", "Retrainings and changes of model", modelChanges(changes)),
  ];
}

function tiles(shop) {
  const ofLevers = (key) =>
    [0, 1].map((index) => shop.advice.reduce((sum, lever) => sum + lever[key][index], 0));
  const tile = (title, figure, note) =>
    html(
      "div",
      { class: "card" },
      html("h2", {}, title),
      html("b", {}, figure || "–"),
      html("p", { class: "note" }, note),
    );
  const ofShare = (title, pair) =>
    pair[1] > 0 ? tile(title, percent(pair), counted(pair)) : tile(title, null, "none to judge");
  return html(
    "div",
    { id: "totals" },
    ofShare("Ends on aim", shop.on_aim),
    ofShare("Cold arrivals", shop.cold_arrivals),
    ofShare("Hot arrivals", shop.hot_arrivals),
    ofShare("Reblown", shop.reblown),
    tile("Arc energy", tenths(shop.kwh_per_t), "kWh/t"),
    ofShare("Advice Good", ofLevers("good")),
    ofShare("Advice followed", ofLevers("followed")),
  );
}

function byStation(stations) {
  return table(stations, {
    Station: (row) => html("b", {}, row.station),
    Heats: (row) => row.stays,
    "On aim": (row) => share(row.on_aim),
    "Ended cold": (row) => share(row.ended_cold),
    "Ended hot": (row) => share(row.ended_hot),
    "Carbon on aim": (row) => share(row.carbon_on_aim),
    Reblown: (row) => share(row.reblown),
    "Cold arrivals": (row) => share(row.cold_arrivals),
    "Hot arrivals": (row) => share(row.hot_arrivals),
    "kWh/t": (row) => tenths(row.kwh_per_t),
    "Probes a heat": (row) => tenths(row.probes_per_stay),
  });
}

const ofEach = (stations, key) =>
  stations.flatMap((each) => each[key].map((row) => ({ ...row, station: each.station })));

function advice(stations, tolerances) {
  return table(
    ofEach(stations, "advice"),
    {
      Station: (row) => html("b", {}, row.station),
      Lever: (row) => row.lever,
      Good: (row) => share(row.good),
      Followed: (row) => share(row.followed),
      Margin: (row) => (row.tolerance ? `±${row.tolerance} ${row.unit}` : `±${100 * tolerances.followed_share}%`),
      "Mean difference": (row) =>
        row.mean_difference !== null && `${number(row.mean_difference)} ${row.unit}`,
    },
    "No advice was due in this period.",
  );
}

function errors(stations) {
  const error = (key, write) => (row) =>
    row[key] !== null && (row.unit === "%" ? `${write(row[key], 3)} %` : `${write(row[key], 1)} K`);
  return table(
    ofEach(stations, "errors"),
    {
      Station: (row) => html("b", {}, row.station),
      Against: (row) => probeName(row.signal),
      Model: (row) => html("bdi", { class: "words" }, row.model),
      Probes: (row) => row.probes,
      "Mean error": error("mean_absolute", number),
      Bias: error("bias", signed),
      "In the 90% band": (row) => share(row.in_interval),
      Good: (row) => share(row.good),
      "Mean error when Good": error("mean_absolute_when_good", number),
    },
    "No forecast met a probe in this period.",
  );
}

function modelChanges(changes) {
  return table(
    changes,
    {
      Time: ([time]) => date(time),
      Action: ([, , action]) => action,
      By: ([, user]) => html("bdi", {}, user),
      Detail: ([, , , detail]) => html("bdi", { class: "words" }, detail),
    },
    "None in this period.",
  );
}

followHeadline();
askOnce("#figures", address("data/shift", asked()), draw);
