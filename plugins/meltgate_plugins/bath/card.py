"""What a bundle of the bath model holds, beyond the fields that every card has.

A bundle has the parts that its records could teach. A heat table gives a balance and the end
points; an event log adds the course between probes, the end of the blow, and the way onward.
"""

from typing import Any

from meltgate.api import SIGNALS
from meltgate_plugins.bath.balance import Balance, Way
from meltgate_plugins.bath.belief import Record
from meltgate_plugins.bath.filter import Noise
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.sensors import Calibration

KINDS = ("bath", "tracker", "balance", "endpoint")
"""One trainer makes them all. A station takes its balance from the first that it has."""


class Limit(Record):
    """An input as training saw it."""

    low: float
    high: float
    least: float = 0.0
    """Its least value above 0."""
    late: bool = False
    """It is settled only when the stage ends."""
    optional: bool = False
    """It was so often missing that the scores allow for it."""


class Practice(Record):
    """How stays at this station usually go."""

    arrival_c: float = 1590.0
    arrival_spread_k: float = 100.0
    stays_min: tuple[float, ...] = ()
    """Evenly spaced quantiles of the time to the last probe."""
    steering_k: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """What the levers do over a stay: nine in ten lie between the first and the last."""
    spread_k: float = 10.0
    """The balance's error over a stay in which every amount is known."""
    additions_k: float = 0.0
    """What not knowing the additions adds to that."""
    shortest_wait_min: float = 0.0
    """Hardly any probe follows another sooner."""
    cooling_k_per_min: float = 1.0
    heated_share: float = 0.0
    power: tuple[float, float] | None = None
    """The least and the most energy of a minute's arc."""
    missed_k: tuple[float, float] | None = None
    """Nearly every heat ends between these of what the balance makes of its first probe."""
    unmeasured: tuple[str, ...] = ()
    """The levers whose effect the records did not show."""
    unskilled: tuple[str, ...] = ()
    """The levers for which advice was no nearer to the amounts used than guessing."""


class Offgas(Record):
    """The progress left to the reference carbon is `offset` + `slope` × logit(gas / its peak)."""

    offset: float
    slope: float
    variance: float


class BlowScatter(Record):
    """The variances of what is known of a blow: of the temperature, then of the progress left."""

    charge: tuple[float, float]
    probe: tuple[float, float]
    last: tuple[float, float]
    """What nothing foresees: the last seconds' luck, and the final probe's own error."""
    correlation: float = 0.0
    """Between the charge's two."""
    stop: tuple[float, float] = (0.0, 1.0)
    """How far past the aim carbon operators stop: its mean and its deviation."""
    offgas: Offgas | None = None


class Records(Record):
    """How the training records were read, so that later ones are read alike."""

    table: dict[str, Any] = {}  # noqa: RUF012
    """The options for reading the file."""
    log: bool = False
    """It was an event log, in which a total that has no row is 0."""
    by_order: bool = False
    """No probe was named as final, so each stay's last one was."""
    vessel: str | None = None
    """The text column that told several vessels apart."""
    stations: dict[str, str] = {}  # noqa: RUF012
    """The stage of each station of an event log."""
    zero_means_missing: tuple[str, ...] = ()
    empty_means_zero: tuple[str, ...] = ()


class Details(Record):
    balance: Balance | None = None
    noise: Noise | None = None
    watched: tuple[str, ...] = ()
    """The totals that the networks are given."""
    practice: Practice = Practice()
    onward: Way | None = None
    oxygen: dict[str, float] | None = None
    """The coefficients of a converter's oxygen balance."""
    demand_correlation: float = 0.0
    """Between what its heat balance and its oxygen balance miss."""
    kinetics: Kinetics | None = None
    scatter: BlowScatter | None = None
    sensors: dict[str, Calibration] = {}  # noqa: RUF012
    baselines: dict[str, Calibration] = {}  # noqa: RUF012
    """The ladle paper's method, by sensor. Only reports use it."""
    agreement_k: tuple[float, float] | None = None
    """How far the end point's network may be below and above the balance, once totals are final."""
    limits: dict[str, Limit] = {}  # noqa: RUF012
    records: Records = Records()
    medians: dict[str, float] = {}  # noqa: RUF012
    """By sensor and by lever, the middle of what came true in training: the naive guess."""
    logged: tuple[int, ...] = ()
    """A fingerprint of each stay in the training log."""
    trained_on: str = ""
    """The training heats' fingerprints."""


def baseline_network(sensor: str) -> str:
    return f"paper_{sensor}"


def levers_of(details: Details) -> dict[str, str]:
    """The unit of each lever that the records used."""
    if details.balance is None:
        return {}
    used = [s for s in details.balance.levers if s not in details.practice.unmeasured]
    return {
        s: SIGNALS[s].unit or "plant units" for s in (*used, *["oxygen_nm3"] * bool(details.oxygen))
    }
