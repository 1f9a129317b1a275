// Asking the gateway, and marking whatever it has not lately confirmed.

import { html, into } from "./dom.js";

const GIVE_UP_MS = 4000;
const freshUntil = new WeakMap();

// One clock stands still while the computer sleeps, and the other can be set back.
const clocks = () => [performance.now(), Date.now()];

/** Draw a document into `element`, which is stale again `freshMs` after we asked for it. */
export async function refresh(element, address, freshMs, draw) {
  const asked = clocks();
  // A failure needs no handling of its own: it shows as the element going stale.
  const given = await fetch(address, { signal: AbortSignal.timeout(GIVE_UP_MS) })
    .then((reply) => (reply.ok ? reply.json() : null))
    .catch(() => null);
  if (given === null) return;
  draw(given);
  freshUntil.set(
    element,
    asked.map((time) => time + freshMs),
  );
  element.classList.add("fed");
  markStale();
}

/** Draw a document about the past, or say why it can't be had. Asks again while that may help. */
export async function askOnce(selector, address, draw) {
  const reply = await fetch(address).catch(() => null);
  if (reply?.ok) return into(selector, draw(await reply.json()));
  const why = reply ? await reply.text() : "the gateway is not answering";
  into(selector, html("p", { class: "miss", role: "alert" }, `This can't be shown: ${why}`));
  if (!reply || reply.status >= 500) setTimeout(askOnce, GIVE_UP_MS, selector, address, draw);
}

export function repeat(pauseMs, work) {
  const again = () => work().finally(() => setTimeout(again, pauseMs));
  again();
}

function markStale() {
  const now = clocks();
  for (const element of document.querySelectorAll(".fed")) {
    const stale = freshUntil.get(element).some((until, index) => now[index] > until);
    element.classList.toggle("stale", stale);
  }
}

setInterval(markStale, 200);
// A hidden tab's timers are slowed, so look before it is seen again.
document.addEventListener("visibilitychange", markStale);
