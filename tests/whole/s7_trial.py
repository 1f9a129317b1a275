"""A trial whose Level-2 has the manner of an S7-1500."""

from asyncua import ua

from level2.rig import SourceClock
from meltgate.api import Site
from meltgate_plugins.level2.link import connect
from meltgate_plugins.level2.samples import sample_of
from meltgate_plugins.level2.scanner import Scanner
from meltgate_plugins.level2.settings import Level2Settings
from meltgate_plugins.level2.structures import Structures
from meltgate_plugins.level2.timing import Timing
from meltgate_plugins.simulator.mock_server import HEARTBEAT, NAMESPACE
from meltgate_plugins.simulator.playback import play
from meltgate_plugins.simulator.s7_server import INTERVAL_S
from whole.trial import Trial


class S7Trial(Trial):
    """The PLC delays what it announces, so the run without faults is fed from the server's tags."""

    def __init__(self, folder, plant):
        super().__init__(folder, plant, manner="s7-1500")
        self._set, self._frozen = self.level2._set, None

    async def open_unfaulted(self):
        settings = Level2Settings(**self.level2.source_settings())
        self._scanner = Scanner(settings, Site(self.playback.stations))
        self._scanner.ticks = settings.heartbeat.node
        self._timing = Timing(SourceClock, INTERVAL_S, settings.settle_s)
        self._timing.hear(0, self.level2.now, True)
        async with connect(settings, self.folder) as link:
            names = list(self._scanner.shaper.nodes)
            nodes, self._structures = [link.resolve(name, {}) for name in names], Structures(link)
            found = await self._structures.samples(zip(nodes, await link.read(nodes), strict=True))
        present = dict(zip(names, found, strict=True))
        self.unfaulted.step(self._scanner.after_gap(present, self._timing))
        self.level2._set, self._changes = self._set_for_both, []

    async def _set_for_both(self, name, value, time, status=0):
        variant = value if isinstance(value, ua.Variant) else ua.Variant(value)
        sample = sample_of(ua.DataValue(variant), self._structures._decoders)._replace(stamp=time)
        self._changes.append((f"nsu={NAMESPACE};s={name}", sample))
        if name == HEARTBEAT:
            self._timing.hear(0, time, True)
            changes, self._changes = self._changes, []
            for scan in self._scanner.scans(changes, self._timing):
                self.unfaulted.step(scan)
        if name != self._frozen:
            await self._set(name, value, time, status)

    async def spoil(self, feed, value, status):
        self._frozen = ".".join(feed)
        await self._set(self._frozen, value, self.level2.now, status)

    async def mend(self, feed):
        name, self._frozen = self._frozen, None
        await self._set(name, self.level2._variant(name), self.level2.now)

    def forget_history(self):
        """As the PLC's own server, with no historian in front of it."""
        self.level2._history = None

    async def advance_until(self, condition):
        def scans():
            for _ in range(2000):
                if condition(self.unfaulted):
                    return
                yield self._next()
            raise AssertionError("it never came about")

        await play(self.level2, scans())
        await self.caught_up()

    def _passed_on(self, scan):
        return scan
