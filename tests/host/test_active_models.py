"""What each model has learnt, as the service shadows, promotes and rolls back."""

import json

import pytest

from meltgate.api import Cause, tick
from meltgate.bundles import SHIPPED, Bundle, load_bundle
from meltgate.service.active_models import ActiveModels
from meltgate.service.models import Models
from meltgate.settings import Settings
from meltgate_plugins.simulator.plant import Plant


class Service:
    """The line-up on a shop that has drifted from its models, so that there is much to learn."""

    def __init__(self, folder, kind, stations):
        self.kind, self.plant = kind, Plant(3, heats=30)
        self.plant.upset()
        self.scans = self.plant.scans()
        tables = {name: each.model_dump() for name, each in self.plant.stations.items()}
        for name in stations:
            tables[name]["models"] = {kind: SHIPPED / f"{tables[name]['stage']}-{kind}"}
        self.settings = Settings(state=folder, deadline_s=60, stations=tables)
        self.active_models = ActiveModels.build(self.settings, Models(self.settings, demo=True))

    def run(self, station, heats, tag):
        """Until so many more have left the station, and the tag has followed the next a while."""
        engine = self.active_models.engine
        wanted = len(engine.shop.stations[station].gone) + heats
        followed = 0
        for scan in self.scans:
            engine.step(scan)
            followed += len(engine.shop.stations[station].gone) >= wanted and bool(self[tag][0])
            if followed == 30:
                return
        raise AssertionError("the shop ran out of heats")

    def __getitem__(self, tag):
        estimate = self.active_models.engine.estimates[tag]
        return estimate.value, estimate.low, estimate.high, estimate.verdict, estimate.model

    def order(self, station, action):
        models = self.active_models.models.copy()
        slot = models.slot(station, self.kind)
        if action == "shadow":
            old = load_bundle(self.settings.stations[station].models[self.kind])
            new = Bundle.of(old.card.model_copy(update={"heats": 1}), old.networks)
            models.admit(station, self.kind, new)
            slot.shadow = new.id
        elif action == "promote":
            slot.served, slot.shadow = [*slot.served, slot.shadow], None
        else:
            slot.served.pop()
        state = json.loads(json.dumps(self.active_models.engine.save()))
        self.active_models = ActiveModels.build(self.settings, models)
        self.active_models.take_over(state)
        self.renew()

    def renew(self):
        self.active_models.engine.step([tick(self.active_models.engine.shop.now)])


@pytest.mark.parametrize(
    ("kind", "station", "tag"),
    [
        ("bath", "LF1", "LF1.EndTemperature"),
        ("bath", "RH1", "RH1.Temperature"),
        ("flame", "BOF1", "BOF1.Temperature"),
    ],
)
def test_a_rollback_brings_back_what_the_old_model_learnt_during_the_shadow(
    tmp_path, kind, station, tag
):
    service = Service(tmp_path, kind, [station])
    service.run(station, 1, tag)
    service.order(station, "shadow")
    service.run(station, 6, tag)
    service.renew()
    before = service[tag]
    service.order(station, "promote")
    assert service[tag][-1] != before[-1]
    service.order(station, "rollback")
    assert service[tag][:3] == pytest.approx(before[:3], abs=0.01)
    assert service[tag][3:] == before[3:]


def test_a_promotion_leaves_what_another_stations_new_model_learnt_in_its_shadow(tmp_path):
    service, tag = Service(tmp_path, "bath", ["BOF1", "LF1"]), "LF1.EndTemperature"
    service.order("BOF1", "shadow")
    service.order("LF1", "shadow")
    service.run("LF1", 6, tag)
    service.order("LF1", "promote")
    before = service[tag]
    assert before[3].cause is Cause.DRIFT
    service.order("BOF1", "promote")
    value, *rest = service[tag]
    assert (value, *rest) == (pytest.approx(before[0], abs=0.01), *before[1:])
