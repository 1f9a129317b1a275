"""The simulated shop, as a gateway and a closed loop see it."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from meltgate.api import CLOCK, Arrived, Kind, Phase, Probed, Stage, UserError
from meltgate.engine import Shop, summarise
from meltgate.tables import TableOptions, read_events, read_table
from meltgate_plugins.simulator.plant import START, Plant
from meltgate_plugins.simulator.policy import FixedTargets, Order
from meltgate_plugins.simulator.records import write_records


def follow(stations, scans):
    shop = Shop(stations)
    return [e.stay for scan in scans for e in shop.apply(scan)[0] if isinstance(e, Arrived)]


def misses_k(outcomes, station):
    ends = [end for outcome in outcomes for end in outcome.ends if end.station == station]
    return np.array([end.temperature_c - end.target_c for end in ends])


def by_heat(outcomes):
    return {outcome.heat: outcome for outcome in outcomes}


@pytest.fixture(scope="module")
def campaign():
    plant = Plant(1, heats=120)
    return plant, follow(plant.stations, plant.scans())


def test_a_seed_gives_the_same_scans_and_another_seed_gives_others():
    first, again, other = (list(Plant(seed, heats=3).scans()) for seed in (4, 4, 5))
    assert first == again
    assert first != other


def test_the_step_changes_neither_the_heats_nor_their_records():
    fine, coarse = Plant(2, heats=4, step_s=1), Plant(2, heats=4, step_s=15)
    rows = [
        {(s.station, s.heat): summarise(s) for s in follow(plant.stations, plant.scans())}
        for plant in (fine, coarse)
    ]
    assert len(fine.outcomes) == 4
    assert [o.arrival_c for o in fine.outcomes] == pytest.approx(
        [o.arrival_c for o in coarse.outcomes], abs=0.01
    )
    assert rows[0] == rows[1]


def test_the_first_scan_holds_every_level_and_total_and_later_ones_only_changes():
    plant = Plant(heats=3)
    held = {(r.station, r.signal): r.value for r in plant.scan() if r.signal != CLOCK}
    assert held.keys() == {(f.station, f.signal) for f in plant.feeds if f.kind is not Kind.EVENT}
    for clock, *readings in plant.scans():
        assert (clock.signal, clock.time) == (CLOCK, plant.now)
        for reading in readings:
            assert (reading.station, reading.signal, reading.kind) in plant.feeds
            assert (reading.heat is not None) == (reading.signal == "end_carbon_pct")
            if reading.kind is not Kind.EVENT:
                assert held[reading.station, reading.signal] != reading.value
                held[reading.station, reading.signal] = reading.value


def test_each_heat_makes_clean_stays_along_its_planned_route(campaign):
    plant, stays = campaign
    for outcome in plant.outcomes:
        own = [stay for stay in stays if stay.heat == outcome.heat]
        assert tuple(stay.station for stay in own) == outcome.route
        for stop, stay in enumerate(own[:-1]):
            assert stay.text("planned_route") == ",".join(outcome.route[stop + 1 :])
            assert stay.final("temperature_c").before["phase"].value == Phase.FINISHED
        assert own[0].final("carbon_pct")
        assert len({stay.number("ladle") for stay in own}) == 1
    assert all(stay.ended and not stay.joined for stay in stays)
    assert all(reading.verdict.good for stay in stays for reading in stay.values.values())


def test_routes_skip_and_repeat_stations():
    assert {outcome.route[1:-1] for outcome in Plant(heats=300).run()} == {
        ("LF1",),
        ("RH1",),
        ("LF1", "RH1"),
        ("LF1", "RH1", "LF1"),
    }


def test_a_reblow_is_left_out_of_the_heats_row(campaign):
    reblown = [stay for stay in campaign[1] if stay.blows > 1]
    assert {stay.heat for stay in reblown} == {o.heat for o in campaign[0].outcomes if o.reblown}
    assert len(reblown) > 10
    assert all(summarise(stay)["oxygen_nm3"] < stay.number("oxygen_nm3") for stay in reblown)


def test_an_aborted_heat_has_no_end_point_and_goes_no_further():
    plant = Plant(28, heats=3)
    stays = follow(plant.stations, plant.scans())
    [aborted] = [stay for stay in stays if stay.phase is Phase.ABORTED]
    assert aborted.final("temperature_c") is None
    assert [stay for stay in stays if stay.heat == aborted.heat] == [aborted]
    assert len(plant.outcomes) == 2


def test_probes_scatter_round_the_truth_and_carbon_can_come_after_its_heat_has_gone():
    plant = Plant(3, heats=30)
    shop, errors_k, late = Shop(plant.stations), [], 0
    for scan in plant.scans():
        for event in shop.apply(scan)[0]:
            if isinstance(event, Probed) and event.probe.quantity == "temperature_c":
                errors_k.append(event.probe.value - plant.temperatures_c()[event.stay.heat])
            elif isinstance(event, Probed):
                late += event.stay.ended is not None
    assert 1 < np.median(np.abs(errors_k)) < 3
    assert abs(np.median(errors_k)) < 1
    assert late > 0


@pytest.mark.parametrize(
    ("station", "figure", "low", "high"),
    [
        ("BOF1", lambda row: row["blow_s"] / 60, 14, 18.5),
        ("BOF1", lambda row: row["oxygen_nm3"] / row["planned_steel_t"], 49, 60),
        ("BOF1", lambda row: row["end_temperature_c"], 1620, 1715),
        ("BOF1", lambda row: row["end_carbon_pct"], 0.025, 0.11),
        ("LF1", lambda row: row["energy_kwh"] / row["steel_t"], 0, 55),
        ("RH1", lambda row: row["aluminium_kg"] / row["steel_t"], 0, 1.8),
    ],
)
def test_most_heats_stay_in_a_real_shops_range(campaign, station, figure, low, high):
    stays = [s for s in campaign[1] if s.station == station and s.phase is not Phase.ABORTED]
    fifth, ninety_fifth = np.percentile([figure(summarise(stay)) for stay in stays], [5, 95])
    assert low <= fifth < ninety_fifth <= high


def test_a_blow_ramps_up_holds_a_plateau_and_fades():
    plant = Plant(heats=1, step_s=1)
    blow = [bath for _ in islice(plant.scans(), 1500) if (bath := plant.bath()).blowing]
    rates = [bath.decarburisation_pct_per_min for bath in blow]
    middle = blow[len(blow) // 2]
    assert 0.25 < middle.decarburisation_pct_per_min < 0.35
    assert max(rates[20], rates[-1]) < 0.1
    assert sum(rates) / 60 == pytest.approx(blow[0].carbon_pct - blow[-1].carbon_pct, rel=0.15)
    assert middle.offgas_co_pct > 2 * middle.offgas_co2_pct
    assert blow[-1].offgas_co_pct < blow[-1].offgas_co2_pct


def test_ladles_cool_fast_while_tapping_and_slowly_while_waiting():
    plant = Plant(heats=12)
    phases, passed = {}, {}
    for scan in plant.scans():
        phases |= {r.station: r.value for r in scan if r.signal == "phase"}
        if phases["BOF1"] == Phase.TAPPING:
            heat = plant.bath().heat
            passed.setdefault(("tapping", heat), []).append(plant.temperatures_c()[heat])
        if phases["Caster1"] == Phase.CASTING:
            [heat] = plant.tundish_temperatures_c()
            passed.setdefault(("waiting", heat), []).append(plant.temperatures_c()[heat])
    tapping_k = [t[0] - t[-1] for (when, _), t in passed.items() if when == "tapping"]
    waiting = [4 * (t[0] - t[-1]) / len(t) for (when, _), t in passed.items() if when == "waiting"]
    assert 30 < np.median(tapping_k) < 80
    assert 0.4 < np.median(waiting) < 1


@pytest.mark.parametrize(("station", "scatter_k"), [("BOF1", 18), ("LF1", 8), ("RH1", 8)])
def test_operators_come_near_their_targets_but_not_exactly(campaign, station, scatter_k):
    missed_k = misses_k(campaign[0].outcomes, station)
    assert abs(missed_k.mean()) < scatter_k / 2
    assert scatter_k / 3 < missed_k.std() < scatter_k


def test_two_policies_meet_the_same_heats_and_a_hotter_target_costs_energy():
    cool, hot = (
        by_heat(Plant(heats=30, policy=FixedTargets({"LF1": target_c})).run())
        for target_c in (1560, 1580)
    )
    dealt = [
        {heat: (o.grade, o.route, o.held_up_min) for heat, o in run.items()} for run in (cool, hot)
    ]
    assert dealt[0] == dealt[1]
    pairs = [(hot[heat], o) for heat, o in cool.items() if o.route == ("BOF1", "LF1", "Caster1")]
    assert 15 < np.median([a.arrival_c - b.arrival_c for a, b in pairs]) < 23
    assert 6 < np.median([a.energy_kwh_per_t - b.energy_kwh_per_t for a, b in pairs]) < 11


def test_the_closest_fixed_target_wins():
    targets = {"LF1": 1570, ("LF1", "S355"): 1580, ("LF1", "S355", "Caster1"): 1555}
    found = {
        (o.grade == "S355", o.route[2], o.ends[1].target_c)
        for o in Plant(heats=150, policy=FixedTargets(targets)).run()
        if o.route[1] == "LF1"
    }
    assert found == {
        (True, "Caster1", 1555),
        (True, "RH1", 1580),
        (False, "Caster1", 1570),
        (False, "RH1", 1570),
    }


@pytest.mark.parametrize(
    ("stage", "amount", "much", "low", "high"),
    [
        (Stage.LF, "energy_kwh", 1000, 2, 3),
        (Stage.LF, "coolant_kg", 1000, -2, -1.4),
        (Stage.RH, "aluminium_kg", 100, 25, 35),
    ],
)
def test_an_ordered_amount_has_its_textbook_effect_per_tonne(stage, amount, much, low, high):
    def trimmed(by):
        def policy(decision):
            here = (decision.stage, decision.moment) == (stage, "trim")
            return Order(**{amount: by}) if here else Order()

        return by_heat(Plant(heats=40, policy=policy).run())

    without, effects = trimmed(0), []
    for heat, outcome in trimmed(much).items():
        if outcome.route[1].lower().startswith(stage):
            change_k = outcome.ends[1].temperature_c - without[heat].ends[1].temperature_c
            effects.append(change_k * outcome.steel_t / much)
    assert low < np.median(effects) < high


def test_a_policy_is_asked_only_after_the_scans_have_shown_what_the_operator_knows(monkeypatch):
    monkeypatch.setattr("meltgate_plugins.simulator.blowing._SHARE_SUBLANCE", 1)
    needs = {"charge": "hot_metal_kg", "trim": "probe_temperature_c"}
    asked = Counter()

    def policy(decision):
        stay = shop.stations[decision.station].stay
        entry = "scrap_kg" if decision.stage is Stage.BOF else "start_temperature_c"
        assert stay.heat == decision.heat
        if decision.moment == "result":
            assert stay.final("temperature_c")
        else:
            assert stay.number(needs.get(decision.moment, entry))
        asked[decision.stage, decision.moment] += 1
        return Order()

    plant = Plant(heats=6, policy=policy)
    shop = Shop(plant.stations)
    for scan in plant.scans():
        shop.apply(scan)
    assert len(asked) == 8


def test_an_upset_cools_the_furnaces_heats_while_its_final_probes_read_high():
    calm, upset = Plant(heats=25), Plant(heats=25)
    upset.upset()
    stays = [s for s in follow(upset.stations, upset.scans()) if s.station == "LF1"]
    read_k = [s.final("temperature_c").value - s.number("aim_temperature_c") for s in stays]
    true_k = misses_k(upset.outcomes, "LF1").mean()
    assert true_k < misses_k(calm.run(), "LF1").mean() - 1
    assert np.median(read_k) > true_k + 20


def test_a_busy_shop_starts_with_a_heat_at_every_station_and_a_blow_under_way():
    plant = Plant(busy=True, heats=1)
    shop = Shop(plant.stations)
    shop.apply(plant.scan())
    assert shop.now == START
    assert all(station.stay for station in shop.stations.values())
    assert shop.stations["BOF1"].stay.phase is Phase.BLOWING
    assert shop.stations["BOF1"].stay.number("hot_metal_kg")
    assert len(plant.run()) >= 4


def test_several_converters_never_share_a_heat_or_a_ladle():
    plant = Plant(heats=24, converters=3)
    stays = follow(plant.stations, plant.scans())
    assert {stay.station for stay in stays} == plant.stations.keys()
    assert len(plant.stations) == 12
    blows = [stay for stay in stays if stay.station.startswith("BOF")]
    assert len({stay.heat for stay in blows}) == len(blows) == 24
    for blow in blows:
        cast = max(stay.ended for stay in stays if stay.heat == blow.heat)
        sharing = [s for s in blows if s.number("ladle") == blow.number("ladle")]
        assert not any(blow.began < other.began < cast for other in sharing)


def test_the_event_log_replays_into_the_rows_of_the_heat_tables(tmp_path):
    plant = Plant(heats=6)
    *tables, log = write_records(plant, tmp_path)
    stays = follow(plant.stations, read_events(log, TableOptions()).scans())
    for path, station in zip(tables, ("BOF1", "LF1", "RH1"), strict=True):
        table = read_table(path, TableOptions())
        replayed = [stay for stay in stays if stay.station == station]
        assert list(table.texts("heat")) == [stay.heat for stay in replayed] != []
        for name in set(table.names) - {"heat", "time", "grade", "planned_route"}:
            column = [summarise(stay).get(name, np.nan) for stay in replayed]
            np.testing.assert_array_equal(table.numbers(name), column, err_msg=name)


def test_an_endless_plant_and_a_step_too_long_are_refused(tmp_path):
    with pytest.raises(UserError, match="number of heats"):
        write_records(Plant(), tmp_path)
    with pytest.raises(UserError, match="at most 15 s"):
        Plant(step_s=60)
