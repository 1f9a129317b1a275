"""What `meltgate check` can tell only from the tags' types and the server's pace."""

from collections.abc import Iterator

from meltgate.api import Finding
from meltgate.shaping import Shaper
from meltgate_plugins.level2.reader import SubscriptionReader
from meltgate_plugins.level2.watchdog import QUIET_S

NO_HEARTBEAT = Finding(
    f"no heartbeat is set, so all values are Uncertain whenever no tag changes for {QUIET_S:g} s"
)


def of_connection(shaper: Shaper, reader: SubscriptionReader) -> Iterator[Finding]:
    subscription, skew_s = reader.subscription, reader.subscription.skew_s
    if why := reader.watchdog.aliasing:
        yield Finding(f"the heartbeat will seem to stop, since {why}", fatal=True)
    for channel in shaper.channels:
        tag, name = channel.tag, channel.signal.name
        held = shaper.latest[tag.node].part(tag)
        if channel.feed.signal == "arc_on" and type(held.raw) is int and held.raw in (0, 1):
            cure = "set bit to the arc's, or to 0 if the tag holds only 0 and 1"
            yield Finding(f"{name} is a {held.width}-bit word, not a bit: {cure}", fatal=True)
        if tag.counts == "writes" and tag.node in subscription.items.unfiltered:
            why = 'the server will not report an equal value, so counts = "writes" misses repeats'
            yield Finding(f"{name}: {why}: wire a trigger", fatal=True)
        if skew_s < 0.5:
            continue
        if tag.trigger and shaper.latest[tag.trigger.node].part(tag.trigger).width == 1:
            hold = f"the PLC must hold its trigger bit up, and then down, for {2 * skew_s:g} s"
            yield Finding(f"{name}: the server reads tags every {skew_s:g} s, so {hold}")
        if tag.kind == "trace":
            hold = f"a plateau must last {tag.plateau_s + 2 * skew_s:g} s to be sure of being seen"
            yield Finding(f"{name}: the server reads tags every {skew_s:g} s, so {hold}")
