// Where things are. All is relative to this file, so a proxy may put the pages under any path.

export function address(path, query = {}) {
  const url = new URL(`../${path}`, import.meta.url);
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  return url.href;
}

export const stationAddress = (name) => address(`stations/${encodeURIComponent(name)}`);

/** `at` tells apart heats with the same id. An id such as ".." can't stand in a path. */
export const heatAddress = (id, at) =>
  /^\w[\w .-]*$/.test(id)
    ? address(`heats/${encodeURIComponent(id)}`, { at })
    : address("heats/-", { id, at });

/** The page's own query, with its local times as seconds since 1970. */
export function asked() {
  const query = Object.fromEntries(new URLSearchParams(location.search));
  for (const end of ["from", "to"]) {
    if (query[end]) query[end] = Date.parse(query[end].replace(/^[\d-]+$/, "$&T00:00")) / 1000;
  }
  return query;
}

/** A time as a `datetime-local` field holds it. */
export function localTime(time) {
  const offsetS = 60 * new Date(time * 1000).getTimezoneOffset();
  return new Date((time - offsetS) * 1000).toISOString().slice(0, 16);
}
