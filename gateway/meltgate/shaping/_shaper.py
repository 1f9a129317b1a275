"""All of one source's tags: samples in, readings out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from meltgate.api import SKEW, Bookmark, Reading, StationSettings, UserError
from meltgate.shaping._channel import Channel
from meltgate.shaping._events import EventChannel
from meltgate.shaping._gates import gated
from meltgate.shaping._latched import LatchedProbeChannel
from meltgate.shaping._meters import MeterChannel
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._saving import packed, unpacked
from meltgate.shaping._settings import Tag
from meltgate.shaping._signals import Signal
from meltgate.shaping._traces import TraceChannel

_BRISK_S = 0.25
"""A skew that every station's usual `scan_s` covers."""
_CHANNELS: dict[str, type[Channel]] = {
    "level": Channel,
    "total": Channel,
    "counter": MeterChannel,
    "event": EventChannel,
    "batches": EventChannel,
    "trace": TraceChannel,
}


class Shaper:
    """Give it every node's value with `start`, on each connection; then each change with `take`.

    It does no I/O and reads no clock. `tags` is by station and signal.
    """

    def __init__(
        self, tags: Mapping[str, Mapping[str, Tag]], stations: Mapping[str, StationSettings]
    ) -> None:
        for station in tags.keys() - stations.keys():
            raise UserError(f"there are tags for {station}: add [stations.{station}]")
        self.channels = [
            _channel(Signal(station, stations[station].stage, signal, tag))
            for station, signals in tags.items()
            for signal, tag in signals.items()
        ]
        self.feeds = [channel.feed for channel in self.channels]
        self.nodes: dict[str, list[Channel]] = defaultdict(list)
        """Every node to read, and the channels that use it."""
        for channel in self.channels:
            for node in sorted(channel.nodes):
                self.nodes[node].append(channel)
        self.stamped = {node for channel in self.channels for node in channel.stamped}
        """The nodes of which a new timestamp is news, even on an equal value."""
        self.cues = {node for channel in self.channels for node in channel.cues}
        """The nodes of which no change may be lost. If one is, `start` again."""
        self.eventful = self.cues | {
            node for each in self.channels if not each.latest_suffices for node in each.nodes
        }
        """The nodes whose changes during an outage count, and not merely their latest values."""
        self.latest: dict[str, Sample] = {}
        self._waiting: dict[Channel, None] = {}
        self._saved: dict[str, Any] = dict.fromkeys(self.eventful)
        self._unsaved = {each: None for each in self.channels if each.state is not None}
        self._unsaved_nodes: set[str] = set()

    def start(self, present: Instant, time: float, pace: Pace) -> list[Reading]:
        """Every feed's present reading, and a doubt for whatever a gap may have hidden."""
        gaps = [gap for channel in self.channels for gap in channel.note_gap(present, time)]
        return self._skew(time, pace) + gaps + self.take(present, pace)

    def take(self, news: Instant, pace: Pace) -> list[Reading]:
        """The readings that these simultaneous samples complete."""
        self.latest |= news
        self._unsaved_nodes |= self.eventful & news.keys()
        touched = {each: None for node in news for each in self.nodes.get(node, ())}
        return self._run(touched, news, pace)

    def wait(self, pace: Pace) -> list[Reading]:
        """The readings that time has completed. Call it after each lot of changes, or of none."""
        return self._run(list(self._waiting), {}, pace)

    def standing(self, before: Instant, time: float, pace: Pace) -> list[Reading]:
        """The feeds as they stood when an outage began, given the values known from then."""
        self.latest |= before
        readings = self._skew(time, pace)
        for channel in self.channels:
            if channel.latest_suffices:
                readings += self._run([channel], before, pace)
            else:
                readings += channel.renewal(time)
        return readings

    def save(self) -> Bookmark:
        for channel in self._unsaved:
            self._saved[channel.signal.name] = packed(channel.state)
        self._saved |= {node: packed(self.latest[node]) for node in self._unsaved_nodes}
        self._unsaved, self._unsaved_nodes = {}, set()
        return dict(self._saved)

    def restore(self, saved: Bookmark) -> None:
        """Carry on from what `save` gave for the same tags."""
        self._saved = {key: saved[key] for key in self.save()}
        self.latest |= {node: unpacked(saved[node]) for node in self.eventful if saved[node]}
        for channel in self.channels:
            if channel.state is not None:
                channel.restore(unpacked(saved[channel.signal.name]))
        self._waiting = {each: None for each in self.channels if each.waiting}

    def _skew(self, time: float, pace: Pace) -> list[Reading]:
        """The engine must know how far from a heat's id the tags of its PLC scan may be seen."""
        stations = dict.fromkeys(feed.station for feed in self.feeds)
        return [
            Reading(name, SKEW, pace.skew_s, time) for name in stations if pace.skew_s > _BRISK_S
        ]

    def _run(self, channels: Iterable[Channel], news: Instant, pace: Pace) -> list[Reading]:
        readings = []
        for channel in channels:
            readings += channel.take(news, pace)
            if channel.state is None:
                continue
            self._unsaved[channel] = None
            if channel.waiting:
                self._waiting[channel] = None
            else:
                self._waiting.pop(channel, None)
        return readings


def _channel(signal: Signal) -> Channel:
    tag = signal.tag
    latched = signal.kind == "event" and signal.is_temperature_probe
    if latched and not (tag.trigger or tag.heat):
        channel: Channel = LatchedProbeChannel(signal)
    else:
        channel = _CHANNELS[signal.kind](signal)
    return gated(channel) if tag.only_while else channel
