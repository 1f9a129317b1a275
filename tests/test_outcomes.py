"""The figures of a period, against sums worked by hand."""

import json
from dataclasses import replace

import pytest

from meltgate.api import Quality, Stage
from meltgate.outcomes import (
    AdviceRecord,
    Forecast,
    ProbeRecord,
    StayRecord,
    add,
    count,
    figures,
    figures_from,
)

STAY = StayRecord("LF1", Stage.LF, "7", 0)
DOUBTED = Quality.UNCERTAIN


def test_only_heats_with_a_measurement_and_an_aim_are_judged():
    ends = [(1605, 1600), (1594.9, 1600), (1606, 1600), (1600, None), (None, 1600)]
    found = figures(replace(STAY, end_c=end, aim_c=aim) for end, aim in ends)
    assert found.stays == 5
    assert found.on_aim == found.ended_cold == found.ended_hot == (1, 3)
    assert found.cold_arrivals == found.reblown == (0, 0)
    assert found.kwh_per_t is found.probes_per_stay is None


def test_a_converter_has_a_wider_window_and_carbon_on_its_edge_is_on_aim():
    blow = replace(STAY, stage=Stage.BOF, end_c=1659, aim_c=1650, aim_carbon_pct=0.05)
    found = figures(
        [
            replace(blow, end_carbon_pct=0.07, reblows=0),
            replace(blow, end_carbon_pct=0.08, reblows=2),
        ]
    )
    assert (found.on_aim, found.carbon_on_aim, found.reblown) == ((2, 2), (1, 2), (1, 2))


def test_arrivals_are_cold_or_hot_beyond_ten_kelvin():
    arrivals = [1539, 1540, 1560, 1561, 1570]
    found = figures(replace(STAY, arrival_c=each, arrival_aim_c=1550) for each in arrivals)
    assert (found.cold_arrivals, found.hot_arrivals) == ((1, 5), (2, 5))


def test_energy_is_weighted_by_tonnes_and_no_energy_counts_as_zero():
    heats = [(6000, 200), (0, 100), (None, 100), (900, None)]
    assert figures(replace(STAY, energy_kwh=e, steel_t=t) for e, t in heats).kwh_per_t == 20


@pytest.mark.parametrize(
    ("advised", "used", "followed"),
    [
        (Forecast(1000, 700, 1300), 1400, True),
        (Forecast(1000, 700, 1300), 1401, False),
        (Forecast(1000, 0, 2000), 0, False),
        (Forecast(0, 0, 0), 500, False),
        (Forecast(300, 0, 500), 0, None),
        (Forecast(1000, quality=DOUBTED), 1000, None),
        (Forecast(1000), None, None),
        (None, 1000, None),
    ],
)
def test_advice_is_followed_only_if_it_was_good_and_mattered(advised, used, followed):
    assert AdviceRecord(0, "energy_kwh", advised, used).followed is followed


def test_errors_and_advice_are_the_same_from_stored_sums():
    first = replace(
        STAY,
        probes=(
            ProbeRecord(1, "probe_temperature_c", 1600, Forecast(1604, 1599, 1609, model="a 1")),
            ProbeRecord(2, "probe_temperature_c", 1400, Forecast(1600, model="a 1"), DOUBTED),
            ProbeRecord(3, "probe_carbon_pct", 0.1),
        ),
        advice=(AdviceRecord(1, "energy_kwh", Forecast(1000), 1050),),
    )
    second = replace(
        STAY,
        probes=(
            ProbeRecord(1, "probe_temperature_c", 1600, Forecast(1590, 1585, 1595, DOUBTED, "a 1")),
        ),
        advice=(
            AdviceRecord(1, "energy_kwh", Forecast(1000), 550),
            AdviceRecord(2, "energy_kwh", None, 0),
        ),
    )
    found = figures([first, second])
    assert found.probes_per_stay == 1.5
    assert found.errors == {("probe_temperature_c", "a 1"): (2, 7, -3, (1, 2), (1, 2), 4)}
    assert found.advice == {"energy_kwh": ((2, 3), (1, 2), 250)}
    stored = [json.loads(json.dumps(count([stay]))) for stay in (first, second)]
    assert figures_from(add(stored)) == found
