"""`train balance`, and the advice that its bundle then gives."""

import csv
import re

import numpy as np
import pytest

from bath.by_hand import Rig, shipped
from meltgate.api import Cause, UserError
from meltgate.bundles import load_bundle
from meltgate.tables import write_table
from meltgate_plugins.simulator.plant import Plant
from meltgate_plugins.simulator.records import write_records

HEADER = [
    "heat",
    "steel_t",
    "start_temperature_c",
    "treatment_min",
    "energy_kwh",
    "end_temperature_c",
]


def lf_table(path, arc_k_per_kwh_t, count=200, dips=0):
    rng = np.random.default_rng(5)
    start, minutes = rng.normal(1570, 15, count), rng.uniform(25, 50, count)
    energy = rng.uniform(500, 4000, count)
    end = start + arc_k_per_kwh_t * energy / 150 - 8 - minutes + rng.normal(0, 3, count)
    end[np.argsort(-energy)[:dips]] -= 70
    write_table(
        path, HEADER, zip(range(count), [150] * count, start, minutes, energy, end, strict=True)
    )
    return path


def train(command, table, folder):
    shown = command("train", "balance", table, "--stage=lf", "--out", folder)
    return load_bundle(folder), shown


def kwh_per_k(shop, steel_t):
    """What one more kelvin of superheat adds to the advice."""
    shop.arrive("LF1", c=1580, steel_t=steel_t, aim_superheat_k=25)
    before = shop["LF1.EnergyToTarget"].value
    shop.send("LF1", aim_superheat_k=26)
    return shop["LF1.EnergyToTarget"].value - before


def serving(bundle):
    return Rig({"lf": bundle})


@pytest.mark.slow
def test_advice_from_real_heats_costs_30_to_80_kwh_per_k(command, plant_data, tmp_path):
    bundle, shown = train(command, plant_data / "lf-heats.csv", tmp_path)
    assert 30 <= kwh_per_k(serving(bundle), steel_t=114) <= 80
    assert "The advice may be followed" in shown


def test_fit_finds_the_arcs_effect_in_spite_of_false_dips(command, tmp_path):
    bundle, _ = train(command, lf_table(tmp_path / "heats.csv", 2.4, dips=6), tmp_path)
    assert kwh_per_k(serving(bundle), steel_t=150) == pytest.approx(150 / 2.4, rel=0.04)
    assert bundle.card.kind == "balance"
    assert "Arc heating" in (tmp_path / "report.html").read_text()


def test_records_in_which_energy_cools_cannot_turn_its_sign(command, tmp_path):
    bundle, shown = train(command, lf_table(tmp_path / "heats.csv", -1), tmp_path)
    shop = serving(bundle)
    shop.arrive("LF1", c=1560, steel_t=150)
    assert shop.what_if(EnergyKwh=1000)["Change"][0] > 0
    assert "The advice may not be followed" in shown
    assert not shop["LF1.EnergyToTarget"].verdict.good


def test_heat_table_leaves_the_way_onward_to_the_textbook(command, tmp_path):
    shop = serving(train(command, lf_table(tmp_path / "heats.csv", 2.4), tmp_path)[0])
    shop.arrive("LF1", c=1560, steel_t=150)
    assert shop["LF1.Temperature"].verdict.good
    assert shop["Caster1.Incoming.Temperature"].verdict.cause is Cause.UNFITTED_MODEL


def test_mass_unlike_any_fitted_to_is_uncertain(command, tmp_path):
    shop = serving(train(command, lf_table(tmp_path / "heats.csv", 2.4), tmp_path)[0])
    shop.arrive("LF1", c=1560, steel_t=300)
    shop.treat("LF1", 10, energy_kwh=2000)
    assert shop["LF1.Temperature"].verdict.cause is Cause.OUTSIDE_TRAINING


@pytest.mark.slow
def test_one_event_log_fits_every_stage_and_every_way(command, tmp_path):
    write_records(Plant(4, heats=55), tmp_path)
    shown = command(
        "train", "balance", tmp_path / "events.csv", "--origin=simulated", "--out", tmp_path
    )
    bundles = {stage: load_bundle(tmp_path / stage) for stage in ("bof", "lf", "rh")}
    for stage, bundle in bundles.items():
        assert (bundle.card.stage, bundle.card.origin) == (stage, "simulated")
        assert bundle.id in shown
    shop = Rig(bundles)
    shop.tap(route="LF1,RH1,Caster1")
    for station in ("LF1", "RH1", "Caster1"):
        assert 1500 < shop.good(f"{station}.Incoming.Temperature") < 1650


def test_bundle_of_another_stage_is_refused():
    with pytest.raises(UserError, match="--stage lf"):
        serving(shipped()["rh"])


def test_predict_and_evaluate_agree_and_a_row_with_no_probe_is_not_good(command, tmp_path):
    table, out = lf_table(tmp_path / "heats.csv", 2.4), tmp_path / "out.csv"
    train(command, table, tmp_path)
    lf_table(table, 2.4, count=100)
    shown = command("evaluate", tmp_path, table, "--out", tmp_path / "scores.html")
    table.write_text(table.read_text() + "200,150,0,30,2000,1570\n")
    command("predict", tmp_path, table, "--out", out)
    (*rows, last), heats = (
        list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) for path in (out, table)
    )
    errors = [
        float(row["end_temperature_c_predicted"]) - float(heat["end_temperature_c"])
        for row, heat in zip(rows, heats, strict=False)
    ]
    scored_k = float(re.search(r"with final totals: .*? off by ([\d.]+) K", shown)[1])
    assert np.abs(errors).mean() == pytest.approx(scored_k, abs=0.06)
    assert last["quality"] != "good"


@pytest.mark.parametrize(
    ("count", "options", "complaint"),
    [
        (200, [], "--stage"),
        (10, ["--stage=lf"], "needs 40"),
        (200, ["--stage=lf", "--drop=energy_kwh"], "the heating"),
        (200, ["--stage=bof"], "no column hot_metal_kg"),
    ],
)
def test_table_that_cannot_be_fitted_is_refused(command, tmp_path, count, options, complaint):
    table = lf_table(tmp_path / "heats.csv", 2.4, count)
    assert complaint in command("train", "balance", table, *options, "--out", tmp_path, status=2)


def test_station_of_no_known_stage_must_be_named(command, tmp_path):
    log = tmp_path / "events.csv"
    log.write_text("time,station,heat,signal,value\n2026-01-01 00:00:00,Stand4,1,steel_t,200\n")
    arguments = ("train", "balance", log, "--out", tmp_path)
    assert "--station Stand4=STAGE" in command(*arguments, status=2)
    assert "has 0 heats" in command(*arguments, "--station=Stand4=lf", status=2)


def test_energy_in_mwh_is_not_good_and_an_empty_table_is_refused(command, tmp_path):
    table, out = lf_table(tmp_path / "heats.csv", 2.4), tmp_path / "out.csv"
    train(command, table, tmp_path)
    write_table(table, HEADER[:-1], [[1, 150, 1570, 30, 2000], [2, 150, 1570, 30, 2]])
    command("predict", tmp_path, table, "--out", out)
    in_kwh, in_mwh = csv.DictReader(out.read_text("utf-8-sig").splitlines())
    assert (in_kwh["quality"], in_mwh["quality"]) == ("good", "uncertain")
    assert "check its unit" in in_mwh["reason"]
    write_table(table, HEADER, [])
    assert "holds no heats" in command("predict", tmp_path, table, "--out", out, status=2)
