import time

from meltgate.api import Feed, Kind, Reading
from meltgate_plugins.replay.recording import read_recording
from meltgate_plugins.simulator.mock_server import MockLevel2
from support import GatewayProcess, until


async def test_gateway_with_no_model_records_a_blow_across_an_unplugging(rig, tmp_path):
    now, tags = time.time(), {"heat": "A1", "phase": "blowing"}
    feeds = [Feed("BOF1", signal, Kind.LEVEL) for signal in tags]
    opening = [Reading("BOF1", signal, value, now) for signal, value in tags.items()]

    def last_frame_time():
        blows = filter(None, map(read_recording, tmp_path.rglob("*_BOF1_A1_*.frames")))
        return max((blow.times[-1] for blow in blows), default=0)

    async with MockLevel2(feeds, now, opening=opening) as level2:
        settings = {
            "state": "state",
            "stations": {"BOF1": {"stage": "bof"}},
            "sources": {"level2": level2.source_settings(), "spectrometer": rig.settings("BOF1")},
            "recorders": {"frames": {"keep_free_gb": 0}},
        }
        async with GatewayProcess(tmp_path / "gateway", settings) as gateway:
            await until(last_frame_time)
            rig.unplug()
            await until(lambda: "source spectrometer is lost" in gateway.log)
            plugged = time.time()
            rig.plug_in()
            await until(lambda: last_frame_time() > plugged)
    assert "source spectrometer is back" in gateway.log
    assert "Traceback" not in gateway.log
