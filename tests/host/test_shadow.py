"""How a shadow is scored, and what its scores prove."""

import json
import random

import pytest
from pytest import approx

from host.furnace import Furnace
from host.outside.linear import LinearPredictor, bundle, readings
from meltgate.api import Kind, Reading, Site, StationSettings, UserError
from meltgate.engine import Engine
from meltgate.service import evidence
from meltgate.service.shadow import Shadow
from meltgate.service.shadow_scores import HeatScore, TagScores

END, TARGETS = "LF1.EndTemperature", ["end_temperature_c"]


class Trial:
    """A candidate with the furnace's true gain, beside a model with half of it."""

    def __init__(self, by_order=False, against=("old",)):
        self.furnace = Furnace(by_order=by_order)
        probes = "by_order" if by_order else "named"
        stations = {"LF1": StationSettings(stage="lf", probes=probes)}
        serving, candidate = (
            LinearPredictor(None, Site(stations, {("LF1", "linear"): bundle(gain)}))
            for gain in (0.005, 0.01)
        )
        self.shadow = Shadow(candidate, "LF1", list(against))
        self.engine = Engine(stations, {"shadow": self.shadow, "serving": serving})
        self.shadow.serving = self.engine.latest["serving"]

    def run(self, heats):
        for scan in self.furnace.scans(heats):
            self.engine.step(readings(*scan))
        return evidence.summary(self.shadow.scores())

    def send(self, *scans):
        for values in scans:
            self.furnace.now += 60
            self.engine.step(readings(self.furnace.now, values))
        return evidence.summary(self.shadow.scores())

    def result(self, value, time):
        self.engine.step([Reading("LF1", "end_temperature_c", value, time, Kind.EVENT, heat="A")])
        return evidence.summary(self.shadow.scores())


def treatment(first="start_temperature_c"):
    """The serving model forecasts 1580 on arrival and 1590 after the second probe."""
    return (
        {"heat": ""},
        {"heat": "A", "planned_kwh": 4000, "energy_kwh": 0},
        {first: 1560},
        {"energy_kwh": 2000},
        {"probe_temperature_c": 1580},
        {"energy_kwh": 4000},
    )


@pytest.mark.parametrize("by_order", [False, True])
def test_a_forecast_is_scored_at_each_decision_and_as_it_stood_before_the_last_dip(by_order):
    dip = "probe_temperature_c"
    first, last = (dip, dip) if by_order else ("start_temperature_c", "end_temperature_c")
    scores = Trial(by_order).send(*treatment(first), {last: 1601}, {}, {"heat": ""})
    assert scores[END] == {
        "probes": 1,
        "serving": approx(11),
        "candidate": approx(1),
        "at_decisions": {"probes": 1, "serving": approx((21 + 11) / 2), "candidate": approx(1)},
    }


def test_a_late_result_meets_the_forecast_that_stood_when_it_was_sampled():
    trial = Trial()
    trial.send(*treatment())
    sampled = trial.furnace.now + 1
    trial.send({"probe_temperature_c": 1640}, {}, {"heat": ""})
    assert trial.result(1601, sampled)[END]["serving"] == approx(11)
    corrected = trial.result(1603, sampled)[END]
    assert (corrected["probes"], corrected["serving"]) == (1, approx(13))
    assert corrected["at_decisions"]["serving"] == approx((23 + 13) / 2)
    assert END not in trial.result(None, sampled)


def test_a_signal_that_is_no_probe_of_the_bath_scores_its_tag():
    dips = {"tundish_temperature_c": 1598}, {"tundish_temperature_c": 1596}
    scores = Trial().send(*treatment(), *dips, {"heat": ""})
    assert scores["LF1.TundishTemperature"] == {"probes": 2, "serving": 7, "candidate": 3}


@pytest.mark.parametrize("fault", [{"stuck_at": 1620}, {"meter_dead": True}])
def test_heats_with_a_stuck_probe_or_a_dead_meter_are_not_scored(fault):
    trial = Trial()
    before = trial.run(3)
    vars(trial.furnace).update(fault)
    assert trial.run(30) == before
    assert before[END]["probes"] == 3


def test_scores_outlast_a_restart_but_not_a_change_of_the_serving_model():
    trial = Trial()
    scores = trial.run(5)
    state = json.loads(json.dumps(trial.engine.save()))
    for against, kept in (("old", scores), ("other", {})):
        again = Trial(against=[against])
        again.engine.restore(state)
        assert evidence.summary(again.shadow.scores()) == kept


def test_a_promotion_needs_twenty_probes_on_every_target():
    trial = Trial()
    trial.run(19)
    with pytest.raises(UserError, match=r"19 probes of LF1\.EndTemperature"):
        evidence.require_no_worse("new", trial.shadow.scores(), TARGETS)
    trial.run(1)
    evidence.require_no_worse("new", trial.shadow.scores(), TARGETS)
    with pytest.raises(UserError, match=r"0 probes of LF1\.EndCarbon"):
        evidence.require_no_worse("new", trial.shadow.scores(), [*TARGETS, "end_carbon_pct"])


def drawn(draw, heats, spread=1.0, *, serving_good=1.0, held=0.9):
    """Two models that share part of each error. The candidate's are `spread` times as wide."""

    def score():
        shared = draw.gauss(0, 1)
        serving, candidate = (abs(shared + draw.gauss(0, 0.5)) for _ in range(2))
        return HeatScore(1, serving, spread * candidate, serving_good, 1.0, draw.random() < held)

    return [score() for _ in range(heats)]


def scores_of(before_probes, at_decisions):
    named = (dict(enumerate(heats)) for heats in (before_probes, at_decisions))
    return {END: TagScores("end_temperature_c", *named)}


def test_a_candidate_that_is_worse_only_at_the_decisions_is_refused():
    draw = random.Random(1)
    scores = scores_of(drawn(draw, 80, 0.5), drawn(draw, 80, 2))
    with pytest.raises(UserError, match=r"worse on .* at the moments of decision"):
        evidence.require_no_worse("new", scores, TARGETS)
    assert evidence.judge_candidate(scores, TARGETS).outcome == "worse"


@pytest.mark.parametrize(
    ("candidate", "least", "most"),
    [
        ({"spread": 1}, 0, 0.05),
        ({"spread": 1.3, "serving_good": 0}, 0, 0.05),
        ({"spread": 0.5, "held": 0.5}, 0, 0.05),
        ({"spread": 0.6}, 0.9, 1),
        ({"spread": 0.9, "serving_good": 0}, 0.9, 1),
    ],
    ids=["equal", "worse but Good", "overconfident", "closer", "Good again"],
)
def test_the_gateway_promotes_only_on_evidence_beyond_luck(candidate, least, most):
    draw = random.Random(2)

    def promoted():
        both = drawn(draw, 80, **candidate), drawn(draw, 80, **candidate)
        for heats in range(10, 81, 10):
            scores = scores_of(*(each[:heats] for each in both))
            if (outcome := evidence.judge_candidate(scores, TARGETS).outcome) != "open":
                return outcome == "better"
        raise AssertionError("the trial never ended")

    assert least <= sum(promoted() for _ in range(200)) / 200 <= most
