"""The child process that finds baselines."""

import contextlib

import numpy as np

from meltgate.api import Frame
from meltgate.web.viewer import Viewer
from support import until

NM = np.linspace(400, 900, 1800)


async def test_each_frame_gets_its_own_baseline_and_only_a_lit_one_a_colour():
    def frame(counts):
        return Frame("BOF1", 0, NM, counts.astype(np.float32))

    def seen(counts):
        found = viewer.look(frame(counts))
        return found if len(found[0]) else None

    glow, noise = 20 * (NM - 400), np.random.default_rng(0).normal(0, 10, len(NM))
    line = 9000 * np.exp(-(((NM - 589) / 2) ** 2))
    with contextlib.closing(Viewer()) as viewer:
        assert viewer.look(frame(NM * np.nan)) == ((), None)
        baseline, colour = await until(lambda: seen(glow + line + noise), timeout_s=200)
        assert np.abs(baseline - glow).max() < 0.1 * line.max()
        assert colour.startswith("#ff")
        baseline, colour = await until(lambda: seen(noise))
        assert np.abs(baseline).max() < 50
        assert colour is None
