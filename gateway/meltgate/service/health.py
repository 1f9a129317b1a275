"""The gateway's tags about itself."""

from collections.abc import Iterable, Iterator, Mapping

from meltgate.api import GOOD, Estimate, Output, Shape

HEARTBEAT, HEALTHY, DROPPED_FRAMES = "Gateway.Heartbeat", "Gateway.Healthy", "Gateway.DroppedFrames"
JOURNAL, MODEL, PLUGIN = "Gateway.JournalFault", "Gateway.ModelFault", "Gateway.PluginFault"
CERTIFICATE, BACKUP = "Gateway.CertificateFault", "Gateway.BackupFault"
WARNINGS = (CERTIFICATE, BACKUP)
"""Alarms that leave the gateway healthy: a PLC has no reason to stop trusting the tags."""


def lost_tag(source: str) -> str:
    return f"Gateway.Sources.{source}.Lost"


def health_outputs(sources: Iterable[str]) -> dict[str, Output]:
    alarms = {
        JOURNAL: "The journal cannot be written, or was found damaged",
        MODEL: "A bundle could not be loaded",
        PLUGIN: "A predictor or a recorder has failed",
        CERTIFICATE: "The gateway's certificate expires soon, or cannot be used",
        BACKUP: "The scheduled backup has failed",
    } | {lost_tag(name): f"The source {name} is lost" for name in sources}
    outputs = [
        Output(HEARTBEAT, "Counts up twice a second while the engine runs", shape=Shape.COUNT),
        Output(
            HEALTHY, "The engine runs, every source is up and nothing has failed", shape=Shape.FLAG
        ),
        Output(DROPPED_FRAMES, "Frames that gave way to a newer one", shape=Shape.COUNT),
        *(Output(tag, description, shape=Shape.ALARM) for tag, description in alarms.items()),
    ]
    return {output.tag: output for output in outputs}


def alarm_estimates(faults: Mapping[str, str], now: float) -> Iterator[Estimate]:
    """An alarm that is up is itself a Good value, and its reason is the message."""
    for tag, fault in faults.items():
        yield Estimate(tag, "", now, bool(fault), verdict=GOOD._replace(reason=fault))
