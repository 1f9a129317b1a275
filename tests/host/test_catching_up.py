"""The engine goes back over an outage, and ends where it would have without one."""

import contextlib
import itertools
import random
import threading
from collections import defaultdict

import pytest

from meltgate.api import Changed, Kind, Missed, Probed, Reset, Shape, tick
from meltgate.engine import summarise
from meltgate.journal import JournalReader
from meltgate.service import outage
from meltgate.service.gateway import Gateway
from meltgate.service.sources import stale
from meltgate.settings import load_settings
from meltgate_plugins.simulator.plant import Plant
from support import GatewayProcess, until
from whole.trial import as_if_of_a_plant

SOURCES = {"converter": {"BOF1"}, "ladles": {"LF1", "RH1", "Caster1"}}
WARM_UP, SCANS = 300, 520


@pytest.fixture(scope="module")
def plant():
    plant = Plant(58)
    return plant, list(itertools.islice(plant.scans(), SCANS))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return as_if_of_a_plant(tmp_path_factory.mktemp("models"))


class Shop:
    """Two sources, as a gateway's links would hand their scans over."""

    def __init__(self, folder, plant, models):
        self.plant, self.scans = plant
        stations = {
            name: {"stage": each.stage, "models": models.get(each.stage, {})}
            for name, each in self.plant.stations.items()
        }
        settings = {"stations": stations, "clock": "source", "deadline_s": 60, "stuck_s": 120}
        self.gateway = Gateway(load_settings(GatewayProcess(folder, settings).config))
        self.missed, self.recorded = {}, []

    @contextlib.asynccontextmanager
    async def running(self):
        async with self.gateway.running():
            self.gateway.recordings.append(self)
            yield self.gateway.engine_thread
            self.gateway.engine_thread.put([tick(self.scans[-1][0].time)])
            self.estimates = await self.gateway.ask(lambda engine: dict(engine.estimates))

    def put(self, step):
        self.recorded += step.events

    def play(self, start, end):
        for number in range(start, end):
            for source, stations in SOURCES.items():
                scan = [r for r in self.scans[number] if r.station in stations]
                if source in self.missed:
                    self.missed[source].append(scan)
                else:
                    self.gateway.engine_thread.put(scan, bookmarks={source: {"scan": number}})

    def lose(self, source, number):
        feeds = [feed for feed in self.plant.feeds if feed.station in SOURCES[source]]
        latest = {r[:2]: r for scan in self.scans[:number] for r in scan}
        found = [latest[f[:2]] for f in feeds if f.kind is not Kind.EVENT and f[:2] in latest]
        self.missed[source] = [found]
        self.gateway.engine_thread.lose(
            source, stale(feeds, self.scans[number - 1][0].time, "lost")
        )

    def regain(self, source, number):
        missed = Missed(self.missed.pop(source))
        self.gateway.engine_thread.catch_up(source, missed, {source: {"scan": number - 1}})

    def journalled(self):
        by_station = defaultdict(list)
        with JournalReader(self.gateway.settings.state) as journal:
            for reading in itertools.chain.from_iterable(journal.scans()):
                # A snapshot repeats the levels.
                if reading.station and reading not in by_station[reading[:2]]:
                    by_station[reading[:2]].append(reading)
            return by_station, list(journal.heats()), [journal.bookmark(s) for s in SOURCES]

    def good(self):
        outputs = self.gateway.outputs
        return {
            tag: estimate.value
            for tag, estimate in self.estimates.items()
            if estimate.verdict.good and outputs[tag].shape is Shape.ESTIMATE
        }

    def probes_recorded(self):
        return sorted((e.stay.key, e.probe.serial) for e in self.recorded if isinstance(e, Probed))


async def reset(shop):
    engine_thread = shop.gateway.engine_thread
    await shop.gateway.ask(lambda _: engine_thread.renew(0, [*map(Reset, shop.plant.stations)]))


@pytest.fixture
async def unbroken(tmp_path, plant, models):
    shop = Shop(tmp_path / "unbroken", plant, models)
    async with shop.running():
        shop.play(0, SCANS)
    return shop


@pytest.mark.parametrize("seed", range(3))
async def test_outages_that_overlap_in_any_way_leave_no_trace(
    tmp_path, plant, models, unbroken, seed
):
    chance, shop = random.Random(seed), Shop(tmp_path, plant, models)
    turns = sorted(chance.sample(range(WARM_UP, SCANS - 1), 10))
    async with shop.running():
        for start, end in itertools.pairwise([0, *turns]):
            shop.play(start, end)
            source = chance.choice(list(SOURCES))
            (shop.regain if source in shop.missed else shop.lose)(source, end)
        shop.play(end, SCANS)
        for source in list(shop.missed):
            shop.regain(source, SCANS)
    assert len(unbroken.good()) > 8
    assert shop.good() == pytest.approx(unbroken.good(), abs=1e-9)
    assert shop.journalled() == unbroken.journalled()
    assert shop.probes_recorded() == unbroken.probes_recorded()
    last = {(e.stay.key, e.reading.signal): e for e in shop.recorded if isinstance(e, Changed)}
    assert all(e.reading.verdict.reason != "lost" for e in last.values())


async def test_an_order_given_during_an_outage_stands(tmp_path, plant, models, unbroken):
    shops = {lost: Shop(tmp_path / str(lost), plant, models) for lost in (True, False)}
    for lost, shop in shops.items():
        async with shop.running():
            shop.play(0, SCANS - 20)
            if lost:
                shop.lose("converter", SCANS - 20)
            shop.play(SCANS - 20, SCANS - 10)
            await reset(shop)
            shop.play(SCANS - 10, SCANS)
            if lost:
                shop.regain("converter", SCANS)
    assert shops[True].good() == shops[False].good() != unbroken.good()


async def test_past_the_limit_the_readings_count_but_the_gap_stands(
    tmp_path, plant, models, unbroken, monkeypatch
):
    monkeypatch.setattr(outage, "MOST_READINGS", 10)
    shop = Shop(tmp_path, plant, models)
    async with shop.running():
        shop.play(0, SCANS - 10)
        shop.lose("ladles", SCANS - 10)
        shop.play(SCANS - 10, SCANS)
        shop.regain("ladles", SCANS)
    found, right = (
        each.gateway.active_models.engine.shop.stations["RH1"].stay for each in (shop, unbroken)
    )
    assert (summarise(found), found.probes) == (summarise(right), right.probes)
    assert found.gap_ended and shop.good().items() < unbroken.good().items()


async def test_a_predictor_that_is_slow_to_save_does_not_hide_the_loss(
    tmp_path, plant, models, monkeypatch
):
    shop, freed = Shop(tmp_path, plant, models), threading.Event()
    async with shop.running() as engine_thread:
        shop.play(0, SCANS)
        guard = await shop.gateway.ask(lambda engine: engine.predictors["bath"])
        guard._deadline_s = 0.05
        monkeypatch.setattr(guard.inner, "save", freed.wait)
        shop.lose("ladles", SCANS)
        await until(
            lambda: engine_thread.watch() or engine_thread.engine.shop.stations["RH1"].verdict.bad
        )
        freed.set()


async def test_a_predictor_that_hangs_in_the_second_run_keeps_what_it_had_learnt(
    tmp_path, plant, models, monkeypatch
):
    shop, freed = Shop(tmp_path, plant, models), threading.Event()
    async with shop.running() as engine_thread:
        shop.play(0, SCANS - 10)
        shop.lose("ladles", SCANS - 10)
        shop.play(SCANS - 10, SCANS)
        old = await shop.gateway.ask(lambda engine: engine.predictors["bath"])
        monkeypatch.setattr(type(old.inner), "update", lambda *_: freed.wait() and ())
        shop.regain("ladles", SCANS)
        new = await until(
            lambda: (now := engine_thread.engine.predictors["bath"]) is not old and now
        )
        new._deadline_s = 0.05
        saved = engine_thread.ask(lambda engine: engine.save())
        await until(lambda: engine_thread.watch() or saved.done())
    freed.set()
    assert saved.result()["predictors"]["bath"]["state"]["shop"]["learnt"]["BOF1"]["outcomes"]
