"""Instants as the ISO 8601 text that meltgate writes."""

import functools
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from meltgate.tables._clock_change import Seconds


def format_time(epoch_s: float) -> str:
    """ISO 8601 in UTC, to the millisecond if the second is not whole."""
    moment = datetime.fromtimestamp(round(epoch_s, 3), UTC)
    digits = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=digits).replace("+00:00", "Z")


def format_times(epochs_s: Seconds) -> list[str]:
    """As `format_time`, and empty for NaN."""
    whole = epochs_s % 1 == 0
    hours, seconds = np.divmod(np.where(whole, epochs_s, 0).astype(np.int64), 3600)
    # Each hour is spelt once, and the rest is looked up.
    distinct, which = np.unique(hours, return_inverse=True)
    spelt = np.datetime_as_string(distinct.astype("datetime64[h]")).astype(object)
    texts: list[str] = (spelt[which] + _minutes_and_seconds()[seconds]).tolist()
    for row in np.flatnonzero(~whole).tolist():
        texts[row] = "" if np.isnan(epochs_s[row]) else format_time(epochs_s[row])
    return texts


@functools.cache
def _minutes_and_seconds() -> NDArray[np.object_]:
    sixty = np.array([f":{count:02}" for count in range(60)], object)
    return np.asarray(np.add.outer(sixty, sixty + "Z")).ravel()
