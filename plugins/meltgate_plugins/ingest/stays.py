"""Joining the tables: which stay of which heat each row belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from meltgate.api import heat_key
from meltgate_plugins.ingest.extract import Extract, Mask, Numbers, Rows, Series

APART_S = 12 * 3600.0
"""Rows of one id that lie farther apart are of two heats: plants start their numbering again."""


class Stays:
    """Every stay that the tables tell of, by number. Each attribute has an entry for each."""

    def __init__(self, extracts: Sequence[Extract]) -> None:
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)
        """A number for each station and heat key."""
        self._names: list[tuple[str, str]] = []
        self._ids = {each: self._identify(each) for each in extracts}
        timed = [(self._ids[e][rows], times) for e in extracts for rows, times in _timed(e)]
        ids = np.concatenate([np.zeros(0, np.intp), *(each for each, _ in timed)])
        times = np.concatenate([np.zeros(0), *(each for _, each in timed)])
        order = np.lexsort((times, ids))
        ids, times = ids[order], times[order]
        first = (np.diff(ids, prepend=-1) != 0) | (np.diff(times, prepend=0) > APART_S)
        # A heat that only tables with no times tell of has one stay, at no known time.
        undated = np.flatnonzero(np.bincount(ids, minlength=len(self._names)) == 0)
        undated = undated[[bool(self._names[each][0]) for each in undated.tolist()]]
        order = np.argsort(every := np.append(ids[first], undated), kind="stable")
        self._id: Rows = every[order]
        self.began: Numbers = np.append(times[first], np.full(len(undated), np.nan))[order]
        self.stations = np.array([self._names[each][0] for each in self._id.tolist()], object)
        self.heats = np.array([self._names[each][1] for each in self._id.tolist()], object)
        self.left_out: dict[str, Mask] = {}
        """The stays whose records are not whole, by the reason."""
        self._visits = np.bincount(self._id, minlength=len(self._names))
        self._firsts = np.append(0, np.cumsum(self._visits))
        self.reused: Mask = self._visits[self._id] > 1
        """Whether another stay at its station has the same id."""

    def __len__(self) -> int:
        return len(self._id)

    @property
    def sound(self) -> Mask:
        return np.asarray(~np.any([np.zeros(len(self), bool), *self.left_out.values()], axis=0))

    def named(self, station: str, heat: str) -> list[int]:
        """Every stay of a heat id at a station or, if that is empty, at any."""
        known = [self._numbers[station]] if station else self._numbers.values()
        ids = [numbers[key] for numbers in known if (key := heat_key(heat)) in numbers]
        return [stay for each in ids for stay in range(*self._firsts[each : each + 2])]

    def beside(self, stays: Rows | Mask) -> Mask:
        """All the stays at the stations of these."""
        return np.isin(self.stations, np.array(list(set(self.stations[stays].tolist())), object))

    def at(self, extract: Extract, rows: Rows, times: Numbers) -> Rows:
        """The stay during which each row's time falls."""
        ids = self._ids[extract][rows]
        stays = self._firsts[ids]
        for row in np.flatnonzero(self._visits[ids] > 1).tolist():
            began = self.began[stays[row] :][: self._visits[ids[row]]]
            stays[row] += max(0, np.searchsorted(began, times[row], "right") - 1)
        return stays

    def of(self, extract: Extract, rows: Rows) -> tuple[Rows, Rows]:
        """Every stay that rows with no time may be for, each with the row's place in `rows`."""
        stays: list[int] = []
        places: list[int] = []
        arrivals = extract.arrivals
        dated = np.zeros(len(rows), bool) if arrivals is None else ~np.isnan(arrivals[rows])
        plain = ~dated & (self._visits[self._ids[extract][rows]] == 1)
        for place in np.flatnonzero(~dated & ~plain).tolist():
            found = self.named(extract.stations[rows[place]], extract.heats[rows[place]])
            stays += found
            places += [place] * len(found)
        single = np.flatnonzero(dated | plain)
        times = np.zeros(len(single)) if arrivals is None else arrivals[rows[single]]
        certain = self.at(extract, rows[single], times)
        return np.append(certain, np.array(stays, np.intp)), np.append(
            single, np.array(places, np.intp)
        )

    def of_series(self, extract: Extract, series: Series) -> Rows:
        if series.times is None:
            return self.of(extract, series.rows)[0]
        return self.at(extract, series.rows, series.times[0])

    def leave_out(self, stays: Rows | Mask | list[int], reason: str) -> None:
        which = np.zeros(len(self), bool)
        which[stays] = True
        if which.any():
            self.left_out[reason] = self.left_out.get(reason, which) | which

    def _identify(self, extract: Extract) -> Rows:
        """Each row's number for its station and heat, however this table spells the heat."""
        ids = np.full(len(extract.table), -1)
        for code, station in enumerate(extract.stations.distinct):
            rows = np.flatnonzero(extract.usable & (extract.stations.codes == code))
            keys, first, which = np.unique(extract.keys.codes[rows], True, True)
            known = self._numbers[station]
            for key, row in zip(keys.tolist(), rows[first].tolist(), strict=True):
                if extract.keys.distinct[key] not in known:
                    known[extract.keys.distinct[key]] = len(self._names)
                    self._names.append((station, extract.heats[row]))
            ids[rows] = np.array([known[extract.keys.distinct[k]] for k in keys.tolist()], np.intp)[
                which
            ]
        return ids


def _timed(extract: Extract) -> Iterable[tuple[Rows, Numbers]]:
    if extract.arrivals is not None:
        rows = np.flatnonzero(extract.usable & ~np.isnan(extract.arrivals))
        yield rows, extract.arrivals[rows]
    yield from ((s.rows, s.times[0]) for s in extract.series if s.times is not None)
