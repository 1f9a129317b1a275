"""Differently drawn plants: their instruments, and how hard they are to predict."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from meltgate.tables import TableOptions, read_table
from meltgate_plugins.simulator.commands import simulate
from meltgate_plugins.simulator.plant import Plant

DESIGNS = (0, 1, 2)


def test_the_design_draws_the_plant_and_the_seed_draws_its_heats():
    assert Plant(1, design=3).design == Plant(2, design=3).design
    assert all(a != b for a, b in zip(Plant().design, Plant(design=1).design, strict=True))
    one, other = (sorted(Plant(1, design=design, heats=12).run()) for design in (0, 1))
    assert [(o.heat, o.grade, o.route) for o in one] == [(o.heat, o.grade, o.route) for o in other]
    assert all(a.arrival_c != b.arrival_c for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize("design", range(3, 15))
def test_any_design_makes_a_working_shop(design):
    outcomes = Plant(design, design=design, heats=100).run()
    assert abs(np.median([o.ends[0].temperature_c - o.ends[0].target_c for o in outcomes])) < 15
    assert abs(np.median([o.superheat_k - o.aim_superheat_k for o in outcomes])) < 10
    assert all(0.015 < o.tap_carbon_pct < 0.2 for o in outcomes)
    assert all(1580 < o.tap_temperature_c < 1750 for o in outcomes)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.slow
def test_plain_regressions_do_about_as_badly_as_on_real_heats(design):
    benchmark = Path(__file__).parents[2] / "benchmarks/simulator.py"
    difficulty = runpy.run_path(str(benchmark))["difficulty"]
    at_charge_k, with_totals_k, furnace_k, degasser_k, reblown_pct, unaided_pct, *_ = difficulty(
        design, heats=250
    ).values()
    assert 8 < at_charge_k < 20
    assert 8 < with_totals_k < 20
    assert 8 < furnace_k < 13
    assert 6 < degasser_k < 13
    assert 15 < reblown_pct < min(30, unaided_pct)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_analyser_shows_the_gas_of_20_to_40_seconds_ago_with_noise(design):
    plant, shown_pct, rows = Plant(design=design, heats=1, step_s=1), 0.0, []
    for scan in plant.scans():
        shown_pct = next((r.value for r in scan if r.signal == "offgas_co_pct"), shown_pct)
        if plant.bath().blowing and plant.bath().oxygen_nm3 < 9500:
            rows.append((plant.bath().offgas_co_pct, shown_pct))
    true, shown = np.array(rows).T
    true = np.concatenate([np.zeros(60), true])
    earlier = [true[60 - lag : len(true) - lag] for lag in range(60)]
    lag_s = np.argmax([np.corrcoef(gas, shown)[0, 1] for gas in earlier])
    assert 20 <= plant.design.analyser_lag_s <= 40
    assert lag_s == pytest.approx(plant.design.analyser_lag_s, abs=5)
    plateau = earlier[lag_s] > 30
    assert 0.015 < np.std(shown[plateau] / earlier[lag_s][plateau]) < 0.06


def test_the_sublance_scatters_far_more_than_the_final_probe():
    plant = Plant(heats=60)
    errors = {"probe_temperature_c": [], "end_temperature_c": [], "probe_carbon_pct": []}
    for scan in plant.scans():
        for reading in scan:
            if reading.station == "BOF1" and reading.signal in errors:
                bath, carbon = plant.bath(), reading.signal == "probe_carbon_pct"
                errors[reading.signal].append(
                    reading.value / bath.carbon_pct
                    if carbon
                    else reading.value - bath.temperature_c
                )
    sublance_k, final_k, carbon = (np.ptp(np.percentile(e, [16, 84])) / 2 for e in errors.values())
    assert 7 < sublance_k < 15
    assert final_k < 6
    assert 0.12 < carbon < 0.35


def test_every_station_publishes_the_plants_own_liquidus():
    found = []
    for design in DESIGNS:
        plant = Plant(design=design, heats=1)
        readings = [r for scan in plant.scans() for r in scan if r.signal == "liquidus_c"]
        [outcome] = plant.outcomes
        assert {r.station for r in readings if r.value == outcome.liquidus_c} == {*plant.stations}
        found.append(outcome.liquidus_c)
    assert 0.5 < np.ptp(found) < 12


@pytest.mark.parametrize(
    ("part", "gone", "kept"),
    [
        ("sublance", ("BOF1", "probe_carbon_pct"), ("LF1", "probe_temperature_c")),
        ("offgas", ("BOF1", "offgas_co2_pct"), ("BOF1", "oxygen_nm3")),
        ("planned_totals", ("LF1", "planned_energy_kwh"), ("LF1", "planned_lf_min")),
    ],
)
def test_a_plant_neither_lists_nor_sends_what_it_lacks(part, gone, kept):
    for fitted in (True, False):
        plant = Plant(heats=3, **{part: fitted})
        sent = {(r.station, r.signal) for scan in plant.scans() for r in scan[1:]}
        listed = {(feed.station, feed.signal) for feed in plant.feeds}
        assert sent <= listed
        assert kept in sent
        assert (gone in sent) == (gone in listed) == fitted


def test_simulate_writes_the_design_that_it_is_asked_for(tmp_path):
    options = ["--heats", "2", "--design", "2", "--without", "offgas", "--without", "sublance"]
    result = CliRunner().invoke(simulate, ["--write", str(tmp_path), *options])
    assert result.exit_code == 0, result.output
    table = read_table(tmp_path / "bof-heats.csv", TableOptions())
    assert table.numbers("liquidus_c")[0] == Plant(design=2, heats=1).run()[0].liquidus_c
    assert not {"offgas_co_pct", "probe_temperature_c"} & set(table.names)
    assert "planned_oxygen_nm3" in table.names
