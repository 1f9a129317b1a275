"""A running gateway described as plain data, for `meltgate status` and the status page."""

import asyncio
import contextlib
import sqlite3
from dataclasses import asdict
from typing import Any

from meltgate.api import UserError
from meltgate.journal import JournalReader
from meltgate.service import health
from meltgate.service.active_models import shadow_name
from meltgate.service.evidence import summary
from meltgate.service.gateway import Gateway


def tags(gateway: Gateway) -> dict[str, dict[str, Any]]:
    return {
        tag: {
            "value": e.value,
            "low": e.low,
            "high": e.high,
            "unit": gateway.outputs[tag].unit,
            "shape": gateway.outputs[tag].shape,
            "heat": e.heat,
            "quality": str(e.verdict.quality),
            "cause": e.verdict.cause.name.lower(),
            "reason": e.verdict.reason,
            "model": e.model,
        }
        for tag, e in gateway.tag_table.estimates.items()
    }


async def status(gateway: Gateway) -> dict[str, Any]:
    active_models = gateway.active_models
    scores = await gateway.ask(lambda _: active_models.shadow_scores())
    return {
        "time": gateway.clock.now(),
        "demo": gateway.demo,
        "healthy": gateway.tag_table.estimates[health.HEALTHY].value is True,
        "faults": [fault for fault in gateway.faults.values() if fault],
        "addresses": gateway.addresses,
        "stations": {name: station.stage for name, station in gateway.settings.stations.items()},
        "sources": {link.name: {"up": link.up, "fault": link.fault} for link in gateway.links},
        "models": [
            {
                "station": slot.station,
                "kind": slot.kind,
                "serving": slot.serving,
                "shadow": slot.shadow,
                "shadow_scores": summary(scores.get(shadow_name(slot), {})) if slot.shadow else {},
            }
            for slot in active_models.models.slots.values()
        ],
        "retraining": asdict(gateway.retraining),
        "tags": tags(gateway),
    } | await asyncio.to_thread(_from_journal, gateway)


def _from_journal(gateway: Gateway) -> dict[str, Any]:
    # A journal that can't be read is already among the faults.
    with (
        contextlib.suppress(sqlite3.Error, UserError),
        JournalReader(gateway.settings.state) as reader,
    ):
        return {"labelled_heats": reader.labelled(), "actions": reader.actions(latest=5)}
    return {"labelled_heats": {}, "actions": []}
