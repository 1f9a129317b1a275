// What every page has: the top bar, the gateway's faults, and notes that open on a tap.

import { address } from "./addresses.js";
import { html, into } from "./dom.js";
import { refresh, repeat } from "./feed.js";
import { clock } from "./values.js";

const FRESH_MS = 3000;
const ORIGINS = {
  simulated: ["Simulated", " shop: no real steel"],
  playback: ["Playback", ": these heats are not live"],
};

/** Keep drawing a document that holds the headline. The whole page goes stale with it. */
export function followLive(url, draw, pauseMs = 600) {
  repeat(pauseMs, () =>
    refresh(document.body, url, FRESH_MS, (live) => {
      drawHeadline(live);
      draw(live);
    }),
  );
}

export const followHeadline = () => followLive(address("data/headline"), () => {}, 1000);

function drawHeadline({ origin, sources, healthy, faults, time }) {
  const state = (kind, words) => html("span", { class: `state ${kind}` }, words);
  const [word, rest] = ORIGINS[origin] ?? [];
  into("#origin", word && html("strong", {}, word, html("span", { class: "wide" }, rest)));
  into(
    "#health",
    Object.entries(sources).map(([name, { up, fault }]) =>
      up
        ? state("up wide", `✓ ${name}`)
        : state("down wide", `✕ ${name} ${fault ? "lost" : "connecting"}`),
    ),
    healthy ? state("up", "✓ healthy") : state("down", "✕ not healthy"),
  );
  into("#clock", time > 0 && clock(time, true));
  into(
    "#faults",
    faults.map((fault) => html("li", {}, html("b", {}, "▲"), fault)),
  );
  const since = clock(Date.now() / 1000, true);
  into("#lost", `No contact with the gateway since ${since}. Do not act on these values.`);
}

// A touch screen has no hover, so whatever has a tooltip also shows it on a tap.
document.addEventListener("click", ({ target }) => {
  const owner = target.closest("[title], :has(> title)");
  into("#note", owner?.getAttribute("title") ?? owner?.querySelector("title").textContent);
});
