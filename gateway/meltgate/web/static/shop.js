// The stations and ladles, laid out from the tags' own declarations.

import { html, show } from "./dom.js";
import { clock, label, reasons, value } from "./values.js";

const STAGES = { bof: "Converter", lf: "Ladle furnace", rh: "Degasser", caster: "Caster" };
const ORIGINS = {
  simulated: "Simulated shop: no real steel",
  playback: "Playback: these heats are not live",
};
const LEADING = ["Temperature", "Carbon"];
/** With more stations than this, each card folds away all but its main values. */
const MOST_IN_FULL = 8;
const IN_BRIEF = ["EndTemperature", "Incoming.Superheat"];
const isAdvice = (tag) => /[a-z]To[A-Z]/.test(tag.part);

export function drawShop(live) {
  const owners = new Map();
  for (const [name, tag] of Object.entries(live.tags)) {
    const [owner, ...parts] = name.split(".");
    const part = parts.join(".") || name;
    if (!owners.has(owner)) owners.set(owner, new Map());
    owners.get(owner).set(part, { ...tag, name, part });
  }
  owners.delete("Gateway");
  const others = [...owners].filter(([name]) => !Object.hasOwn(live.stations, name));
  const isLadle = ([, tags]) => tags.has("HeatId") && tags.has("CasterTemperature");
  const columns = Object.entries(STAGES).map(([stage, title]) => [
    title,
    [...owners].filter(([name]) => live.stations[name] === stage),
  ]);
  columns.push(["Other tags", others.filter((owner) => !isLadle(owner))]);
  const brief = Object.keys(live.stations).length > MOST_IN_FULL;

  show(document.querySelector("#headline"), headline(live));
  show(document.querySelector("#alarms"), alarms(live));
  show(
    document.querySelector("#stations"),
    columns.map(
      ([title, cards]) =>
        cards.length > 0 &&
        html(
          "div",
          { class: "stage" },
          html("h2", {}, title),
          cards.map((card) => station(card, brief)),
        ),
    ),
  );
  show(document.querySelector("#ladles"), ladles(others.filter(isLadle)));
}

function headline(live) {
  const state = (kind, words, title) => html("span", { class: `state ${kind}`, title }, words);
  return [
    ORIGINS[live.origin] && html("strong", { id: "origin" }, ORIGINS[live.origin]),
    html(
      "span",
      { id: "health" },
      Object.entries(live.sources).map(([name, { up, fault }]) =>
        up ? state("up", `✓ ${name}`) : state("down", `✕ ${name} ${fault ? "lost" : "connecting"}`),
      ),
      live.healthy
        ? state("up", "✓ healthy")
        : state("down", "✕ not healthy", live.faults.join("\n")),
    ),
    html("time", { class: "figure" }, live.time > 0 && clock(live.time, true)),
  ];
}

function alarms(live) {
  return Object.entries(live.tags)
    .filter(([, tag]) => tag.shape === "alarm" && tag.value)
    .map(([name, tag]) =>
      html("li", {}, html("b", {}, `▲ ${name}`), tag.reason || tag.description),
    );
}

function station([name, tags], brief) {
  const [heat, phase] = [tags.get("HeatId"), tags.get("Phase")];
  const empty = heat?.quality === "good" && !heat.value;
  const rest = [...tags.values()].filter((tag) => tag !== heat && tag !== phase);
  const isMain = (tag) => tag.shape === "estimate";
  // An empty station explains its own missing values.
  const main = rest.filter(
    (tag) => isMain(tag) && !(empty && tag.follows && tag.quality === "bad"),
  );
  const leading = LEADING.flatMap((part) => main.filter((tag) => tag.part === part));
  const advice = main.filter(isAdvice);
  const others = main.filter((tag) => !leading.includes(tag) && !isAdvice(tag));
  const particulars = [
    rows(others.filter((tag) => !(brief && IN_BRIEF.includes(tag.part)))),
    html("div", { class: "advice" }, advice.length > 0 && [html("h4", {}, "Advice"), rows(advice)]),
    html("div", {}, reasons([heat, phase, ...main].filter(Boolean))),
  ];
  const more = rest.filter((tag) => !isMain(tag));
  return html(
    "article",
    { class: `card station${brief ? " brief" : ""}` },
    html(
      "h3",
      {},
      name,
      html("span", { class: "heat" }, heat && !empty && value(heat)),
      phase && html("span", { class: "phase" }, value(phase)),
    ),
    html(
      "div",
      { class: "leading" },
      leading.map((tag) => html("div", { title: tag.description }, value(tag))),
      empty && html("div", { class: "vacant" }, "No heat"),
    ),
    brief ? rows(others.filter((tag) => IN_BRIEF.includes(tag.part))) : particulars,
    (brief || more.length > 0) &&
      html(
        "details",
        {},
        html("summary", {}, brief ? "Advice, reasons and more" : "More tags"),
        brief && particulars,
        rows(more),
      ),
  );
}

function rows(tags) {
  const row = (tag) => [
    html("dt", { title: tag.description }, label(tag.part)),
    html("dd", {}, value(tag)),
  ];
  return html("dl", {}, tags.map(row));
}

function ladles(all) {
  const inUse = all.filter(([, tags]) => tags.get("HeatId").value);
  const unknown = all
    .map(([, tags]) => tags.get("HeatId"))
    .filter((id) => id.quality !== "good" && !id.value);
  const card = ([name, tags]) => {
    const [now, then] = [tags.get("Temperature"), tags.get("CasterTemperature")];
    return html(
      "article",
      { class: "card ladle" },
      html(
        "h3",
        {},
        label(name).replace(/\d+$/, " $&"),
        html("span", { class: "heat" }, value(tags.get("HeatId"))),
      ),
      rows([
        { ...now, part: "Now" },
        { ...then, part: "AtTheCaster" },
      ]),
      reasons([...tags.values()]),
    );
  };
  return (
    all.length > 0 && [
      html("h2", {}, "Ladles"),
      html("div", { class: "ladles" }, inUse.map(card)),
      reasons(unknown) ||
        (inUse.length === 0 && html("p", { class: "note" }, "No ladle is under way.")),
    ]
  );
}
