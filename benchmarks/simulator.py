"""How hard the simulated plants are: what plain regressions and the operators achieve on them.

python -m benchmarks.simulator [--heats 600] [--designs 0 1 2]
"""

import argparse
from collections.abc import Sequence

import numpy as np

from meltgate.api import Arrived
from meltgate.engine import Shop, summarise
from meltgate_plugins.simulator.plant import Plant

Row = dict[str, float | str]

_CHARGE = (
    *(f"hot_metal_{name}" for name in ("kg", "temperature_c", "c_pct", "si_pct", "mn_pct")),
    *("scrap_kg", "aim_temperature_c", "aim_carbon_pct", "vessel_idle_min"),
)
_BLOW = (*_CHARGE, "oxygen_nm3", "coolant_kg", "lime_kg")
_LADLE = ("start_temperature_c", "treatment_min", "argon_nm3", "alloy_kg", "coolant_kg", "steel_t")
_TAPPED = ("ladle_empty_min", "ladle_preheat_min", "ladle_age_heats", "ladle_lid")
_REGRESSIONS = {
    "Converter's end temperature from the charge, K": ("BOF1", _CHARGE),
    "The same with the blow's totals, K": ("BOF1", _BLOW),
    "LF's end temperature from its entry probe and totals, K": (
        "LF1",
        (*_LADLE, *_TAPPED, "energy_kwh", "lime_kg"),
    ),
    "RH's likewise, K": ("RH1", (*_LADLE, *_TAPPED, "aluminium_kg", "vessel_idle_min")),
}


def heat_tables(plant: Plant) -> dict[str, list[Row]]:
    """Each station's rows, with the true end temperature and what is known of the ladle."""
    shop = Shop(plant.stations)
    events = (event for scan in plant.scans() for event in shop.apply(scan)[0])
    stays = [event.stay for event in events if isinstance(event, Arrived)]
    tables: dict[str, list[Row]] = {station: [] for station in plant.stations}
    ladles: dict[str, Row] = {}
    ends = {outcome.heat: list(outcome.ends) for outcome in plant.outcomes}
    for stay in stays:
        if still_to_come := ends.get(stay.heat):
            row = summarise(stay) | {"true_c": still_to_come.pop(0).temperature_c}
            if stay.heat not in ladles:
                ladles[stay.heat] = {name: row[name] for name in _TAPPED}
            tables[stay.station].append(ladles[stay.heat] | row)
    return tables


def regression_rmse_k(known: Sequence[Row], unseen: Sequence[Row], inputs: Sequence[str]) -> float:
    """Fit the true end temperature by least squares on some heats, and score it on others."""

    def columns(rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        table = np.array([[row["true_c"], 1, *map(row.get, inputs)] for row in rows])
        return table[:, 1:].astype(float), table[:, 0].astype(float)

    weights = np.linalg.lstsq(*columns(known))[0]
    given, true_c = columns(unseen)
    return float(np.sqrt(np.mean((given @ weights - true_c) ** 2)))


def difficulty(design: int, heats: int) -> dict[str, float]:
    plant = Plant(2, design=design, heats=heats)
    known, unseen = heat_tables(Plant(1, design=design, heats=heats)), heat_tables(plant)
    figures = {
        name: regression_rmse_k(known[station], unseen[station], inputs)
        for name, (station, inputs) in _REGRESSIONS.items()
    }
    outcomes = plant.outcomes
    misses_k = np.array([o.superheat_k - o.aim_superheat_k for o in outcomes])
    falls_k = np.array([o.arrival_c - o.liquidus_c - o.superheat_k for o in outcomes])
    first = np.array([o.sequence_position == 1 for o in outcomes])
    unaided = Plant(2, design=design, heats=heats, sublance=False).run()
    return figures | {
        "Heats that operators reblow, %": 100 * float(np.mean([o.reblown for o in outcomes])),
        "The same with no sublance, %": 100 * float(np.mean([o.reblown for o in unaided])),
        "Tundish superheat against its aim, K": float(np.sqrt(np.mean(misses_k**2))),
        "Mean fall from arrival to tundish: first ladle, K": falls_k[first].mean(),
        "The same for later ladles, K": falls_k[~first].mean(),
        "Arc energy, kWh/t": float(np.mean([o.energy_kwh_per_t for o in outcomes])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heats", type=int, default=600)
    parser.add_argument("--designs", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    columns = [difficulty(design, given.heats) for design in given.designs]
    print("| Simulated |", " | ".join(f"Design {design}" for design in given.designs), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.1f}" for column in columns), "|")


if __name__ == "__main__":
    main()
