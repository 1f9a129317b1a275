"""The gateway at one instant. It needs neither the engine nor the journal to answer."""

import time
from typing import Any

from meltgate.service import health
from meltgate.service.gateway import Gateway
from meltgate.service.status import tags
from meltgate.web import rounding

Live = dict[str, Any]
Tag = dict[str, Any]


async def snapshot(gateway: Gateway) -> Live:
    # After a pause this may run ahead of the task that ends lifetimes.
    gateway.tag_table.expire()
    shown, engine_thread, now = tags(gateway), gateway.engine_thread, time.monotonic()
    site = gateway.active_models.models.site()
    simulated = {b.id for key, b in site.bundles.items() if not site.model_verdict(*key).good}
    for tag, output in gateway.outputs.items():
        each = shown[tag]
        each |= {"description": output.description, "follows": output.follows}
        # A verdict has room for one cause, which may be another.
        each["simulated"] = each["cause"] == "simulated_model" or each["model"] in simulated
        if isinstance(value := each["value"], float):
            each["figure"] = rounding.figure(value, output.unit)
            each["interval"] = rounding.interval(value, each["low"], each["high"], output.unit)
    playback = "playback" if gateway.clock.follows_source else "plant"
    healthy = shown[health.HEALTHY]["value"] is True
    faults = [fault for fault in gateway.faults.values() if fault]
    return {
        "time": gateway.clock.now(),
        "origin": "simulated" if gateway.demo else playback,
        "healthy": healthy,
        "faults": faults or ([] if healthy else [_unalarmed(gateway)]),
        "engine_lag_s": gateway.engine_lag_s,
        "counts": {
            "readings": engine_thread.readings,
            "frames": engine_thread.frames,
            "dropped_frames": engine_thread.dropped_frames,
        },
        "stations": {name: station.stage for name, station in gateway.settings.stations.items()},
        "sources": {link.name: {"up": link.up, "fault": link.fault} for link in gateway.links},
        "frame_ages_s": {
            name: now - came for name, (_, came) in engine_thread.last_frames.copy().items()
        },
        "tags": shown,
    }


def headline(live: Live) -> dict[str, Any]:
    """What the top of every page shows."""
    return {key: live[key] for key in ("time", "origin", "healthy", "faults", "sources")}


def _unalarmed(gateway: Gateway) -> str:
    """Why a gateway with no alarm is not healthy."""
    connecting = next((link.name for link in gateway.links if not link.up), None)
    if connecting is not None:
        return f"the source {connecting} is connecting"
    return f"the engine is {gateway.engine_lag_s:.1f} s behind"
