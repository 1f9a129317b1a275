"""What can befall a gateway. Each returns as it ends, with any further condition for recovery."""

import resource
import signal
import time
from typing import NamedTuple

from asyncua import ua

from support import until
from whole.trial import is_heating

EXACT_K = 0.001
"""A tag is a Float, which holds no more."""
RESOLUTION_K = 0.1
"""As much as quantisation may add to a model."""


async def _blind(trial, scans):
    await trial.gateway.shows("Gateway.Sources.level2.Lost", True)
    await trial.gateway.turns("LF1.HeatId", "bad")
    assert await trial.good() == {}
    await trial.advance(scans, heard=False)


async def link_cut(trial, scans):
    await trial.cable.pull_out()
    await _blind(trial, scans)
    await trial.cable.plug_in()


async def server_restart(trial, scans):
    await trial.level2.stop()
    await _blind(trial, scans)
    await trial.level2.start()


async def kill(trial, scans):
    # Played this fast, the quarter second that a kill costs could hold an hour of the shop.
    await until(trial.is_journalled)
    await trial.advance(2)
    await trial.gateway.stop(kill=True)
    await trial.advance(scans, heard=False)
    await trial.gateway.start()


async def damaged_bundle(trial, scans):
    network = next((trial.folder / "models/lf-bath").glob("*.tflite"))
    network.write_bytes(network.read_bytes()[:-9])
    assert "is damaged" in await trial.gateway.command("reload", status=2)
    await trial.gateway.stop()
    await trial.advance(scans, heard=False)
    await trial.gateway.start()
    return lambda: trial.gateway.value("Gateway.ModelFault")


async def full_disk(trial, scans):
    pid, unlimited = trial.gateway.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
    await trial.advance(scans)
    await trial.gateway.shows("Gateway.JournalFault", True)
    assert await trial.good()
    await trial.compare()
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    return lambda: _is_false(trial, "Gateway.JournalFault")


async def _is_false(trial, tag):
    return await trial.gateway.value(tag) is False


def _spoilt_tag(value, status=ua.StatusCodes.Good):
    async def fault(trial, scans):
        level2, feed = trial.level2, ("LF1", "energy_kwh")
        # Past the mock's own checks, as another vendor's server might send it.
        level2.server.iserver.aspace._is_expected_variant_type = lambda *_: True
        await trial.spoil(feed, value, status)
        await trial.advance(1)
        await trial.gateway.turns("LF1.Temperature", "bad")
        for _ in range(scans):
            await trial.advance(1)
            await trial.compare()
        await trial.mend(feed)
        await trial.advance(1)
        return lambda: trial.gateway.value("LF1.Temperature")

    return fault


async def gateway_clock_step(trial, scans):
    trial.gateway.process.send_signal(signal.SIGUSR2)
    await trial.advance(scans)


def _level2_clock_step(step_s):
    async def fault(trial, scans):
        trial.ahead_s += step_s
        trial.level2.now += step_s
        await trial.advance(scans)

    return fault


OUTAGES = {
    "link cut": link_cut,
    "server restart": server_restart,
    "kill -9": kill,
    "damaged bundle": damaged_bundle,
}
TAG_FAULTS = {
    "Bad tag": _spoilt_tag(0.0, ua.StatusCodes.BadSensorFailure),
    "NaN tag": _spoilt_tag(float("nan")),
    "wrongly typed tag": _spoilt_tag("a lot"),
}
CLOCK_STEPS = {
    "gateway's clock an hour on": gateway_clock_step,
    "Level-2's clock two hours on": _level2_clock_step(7200),
    "Level-2's clock five hours back": _level2_clock_step(-18_000),
}


class Harm(NamedTuple):
    recovery_s: float
    gap_k: float
    tag: str
    withheld: set[str]
    """The tags that, after the recovery, were at some time Good only without the fault."""


async def suffer(trial, fault, scans, scans_after):
    """The fault lasts for `scans` of the shop."""
    trial.worst = (0, "")
    await trial.compare()
    assert await trial.good()
    recovered = await fault(trial, scans)
    ended = time.monotonic()
    await until(recovered or (lambda: True))
    await trial.caught_up()
    recovery_s, trial.withheld = time.monotonic() - ended, set()
    await trial.compare()
    for _ in range(scans_after // 4):
        await trial.advance(4)
        await trial.compare()
    return Harm(recovery_s, *trial.worst, set(trial.withheld))


async def suffer_while_heating(trial, fault, scans, scans_after):
    """Each fault strikes a new heat at the LF."""
    await trial.advance_until(lambda engine: not engine.shop.stations["LF1"].stay)
    await trial.advance_until(is_heating)
    return await suffer(trial, fault, scans, scans_after)
