"""A plugin that misbehaves degrades its own tags, and those that depend on them, and no others."""

from support import until


async def test_a_faulty_predictor_spoils_only_its_own_tags_and_their_dependants(scripted):
    async with scripted() as gateway:
        for heat, fault in enumerate(["raise", "flood", "silent", "hang"], start=10):
            gateway.send(heat=heat, energy_kwh=heat, First_on="no")
            await gateway.shows("LF1.Follower", heat)
            await gateway.turns("LF1.Follower", "good")
            gateway.send(First_on=fault)
            await gateway.turns("LF1.First", "bad")
            await gateway.turns("LF1.Follower", "bad")
            await gateway.shows("LF1.First.Valid", False)
            gateway.send(energy_kwh=500)
            await gateway.shows("LF1.Second", 500)
            assert await gateway.quality("LF2.Other") == "good"
        assert gateway.log.count("the predictor first missed its deadline") >= 1


async def test_a_predictor_that_hung_is_still_shown_every_probe_once(scripted):
    async with scripted(deadline_s=0.5) as gateway:
        gateway.send(First_on="hang")
        await gateway.shows("Gateway.PluginFault", True)
        gateway.send(First_on="no", probe_temperature_c=1600)
        await gateway.shows("LF1.SecondProbes", 1)
        await gateway.shows("LF1.FirstProbes", 1)
        await gateway.shows("Gateway.Healthy", True)


async def test_a_predictor_that_stays_stuck_ends_the_process_and_is_then_doubted(scripted):
    async with scripted(deadline_s=0.5, stuck_s=3) as gateway:
        gateway.send(First_on="hang")
        await until(lambda: "missed its deadline" in gateway.log)
        gateway.send(First_on="no")
        assert await until(gateway.process.poll) == 1
        await gateway.start()
        await gateway.shows("LF1.First.Reason", "the predictor first failed during this heat")
        assert await gateway.quality("LF1.Second") == "good"
    assert "the predictor first is stuck" in gateway.log


async def test_a_faulty_source_spoils_only_its_own_station_and_is_logged_once(scripted):
    async with scripted() as gateway:
        for energy, fault in enumerate(["raise", "block"], start=300):
            await gateway.turns("LF1.First", "good")
            gateway.send(fault=fault)
            await gateway.turns("LF1.First", "bad")
            assert "LF1 is lost" in await gateway.value("LF1.First.Reason")
            await gateway.shows("Gateway.Sources.LF1.Lost", True)
            await gateway.shows("Gateway.Healthy", False)
            gateway.send("LF2", energy_kwh=energy)
            await gateway.shows("LF2.Other", energy)
            gateway.send(fault=None)
        await gateway.shows("LF1.First", 100)
        gateway.send(fault="flood")
        gateway.send("LF2", energy_kwh=900)
        await gateway.shows("LF2.Other", 900)
    assert gateway.log.count("the cable is cut") == 1
