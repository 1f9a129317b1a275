"""No fault leaves a wrong or stale value marked Good."""

import signal
import time

import pytest

from meltgate.api import Feed, Reading, kind_of
from meltgate_plugins.simulator.mock_server import MockLevel2
from support import GatewayProcess, patient, until
from whole.faults import BLINDING, LOSSLESS, Trial, suffer

PROBE_SCATTER_K = 0.01
"""After a blind spell an estimate rests on the next probe alone, where it would have blended."""


@pytest.mark.parametrize(
    ("faults", "tolerance_k"),
    [(LOSSLESS, 0.01), (BLINDING, PROBE_SCATTER_K)],
    ids=["lossless", "blinding"],
)
async def test_every_good_value_is_that_of_a_run_without_the_fault(tmp_path, faults, tolerance_k):
    async with Trial(tmp_path, seed=32).running() as trial:
        for name, fault in faults.items():
            _, (gap_k, tag) = await suffer(trial, fault, scans_after=40)
            assert gap_k <= tolerance_k, f"{tag}, after {name}"
        assert trial.compared > 50 * len(faults)


STEPPING_CLOCK = """
import signal, time
true_time, steps = time.time, []
time.time = lambda: true_time() + 3600 * len(steps)
signal.signal(signal.SIGUSR2, lambda *_: steps.append(1))
"""


async def test_a_step_of_either_clock_does_not_cool_the_steel(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STEPPING_CLOCK)
    heat = {"heat": "7", "steel_t": 200.0, "start_temperature_c": 1600.0}
    feeds = [Feed("LF1", name, kind_of(name)) for name in heat]
    async with MockLevel2(feeds, time.time()) as level2:
        settings = {
            "stations": {"LF1": {"stage": "lf"}},
            "sources": {"level2": level2.source_settings()},
        }
        async with GatewayProcess(
            tmp_path, patient(settings), {"PYTHONPATH": str(tmp_path)}
        ) as gateway:
            await level2.delivered()
            await level2.write([Reading("LF1", s, value, time.time()) for s, value in heat.items()])
            before = await until(lambda: gateway.value("LF1.Temperature"))
            for step_s in (0, 7200, -20_000):
                gateway.process.send_signal(signal.SIGUSR2)
                level2.now += step_s
                beat = await gateway.value("Gateway.Heartbeat")
                await until(lambda beat=beat: beaten(gateway, beat + 2))
                # An hour would take 30 K or more.
                assert await gateway.value("LF1.Temperature") == pytest.approx(before, abs=3)


async def beaten(gateway, count):
    return await gateway.value("Gateway.Heartbeat") >= count
