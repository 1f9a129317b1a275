import numpy as np
import pytest

from meltgate.api import Frame, Kind, Reading, Site, StationSettings, kind_of, tick
from meltgate.engine import Engine
from meltgate_plugins.replay.recorder import FrameRecorder, RecorderSettings

T0 = 1_800_000_000.0
STATIONS = {"BOF1": StationSettings(stage="bof"), "LF1": StationSettings(stage="lf")}


class Converter:
    """The real engine and recorder, worked by hand. Times are seconds from T0."""

    t0 = T0

    def __init__(self, state, **settings):
        self.site, self.folder = Site(STATIONS, state=state), state / "frames"
        self.settings = {"keep_free_gb": 0, **settings}
        self.engine = Engine(STATIONS, {})
        self.grid_nm = np.linspace(400, 900, 256)
        self.restart()
        self.write(0, heat="", phase="idle")

    def restart(self, **settings):
        """As after kill -9: the old recorder is never closed."""
        self.recorder = FrameRecorder(RecorderSettings(**self.settings | settings), self.site)

    def step(self, scan):
        self.engine.step(scan)
        self.recorder.record(self.engine.last_step)

    def write(self, at, **values):
        self.step([Reading("BOF1", s, v, T0 + at, kind_of(s)) for s, v in values.items()])

    def report(self, at, heat, sampled, value, **fields):
        result = Reading("BOF1", "end_carbon_pct", value, T0 + sampled, Kind.EVENT, heat=heat)
        self.step([tick(T0 + at), result._replace(**fields)])

    def counts(self, at):
        return np.random.default_rng(round(100 * at)).normal(5000, 60, len(self.grid_nm))

    def look(self, start, stop, rate_hz=2):
        for at in np.arange(start, stop, 1 / rate_hz):
            counts = self.counts(at).astype(np.float32)
            self.step([Frame("BOF1", T0 + at, self.grid_nm, counts, 0.012, at % 7 == 0)])

    def begin(self, at, heat):
        self.write(at, heat=heat, phase="charging", oxygen_nm3=0.0)
        self.write(at + 10, phase="blowing")

    def finish(self, at):
        self.write(at, phase="finished")
        self.write(at + 40, end_temperature_c=1660.0)
        self.write(at + 50, phase="idle")

    def heat(self, at, heat):
        """40 frames from `at` + 10, a probe among them, and a final one."""
        self.begin(at, heat)
        self.look(at + 10, at + 20.5)
        self.write(at + 20.2, probe_temperature_c=1590.0, oxygen_nm3=9000.0)
        self.look(at + 20.5, at + 30)
        self.finish(at + 30)


@pytest.fixture
def converter(tmp_path):
    return Converter(tmp_path)
