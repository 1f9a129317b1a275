"""Made-up heat tables with known physics."""

import numpy as np

from bath.commands import C, T

NOISE_K = 3.0


def lf_heats(count, seed=0, first=0):
    rng = np.random.default_rng(seed)
    heats = []
    for number in range(first, first + count):
        grade = ("S235", "S355", "C45")[number // 7 % 3]
        start, energy = round(rng.normal(1560, 12)), round(rng.normal(4500, 600))
        minutes = round(rng.normal(45, 4), 1)
        end = 1590 + 0.7 * (start - 1560) + 0.018 * (energy - 4500) - 0.8 * (minutes - 45)
        heats.append(
            {
                "heat": f"L{number}",
                "grade": grade,
                "steel_t": round(rng.normal(115, 2), 1),
                "start_temperature_c": start,
                "energy_kwh": energy,
                "treatment_min": minutes,
                T: round(end + 6 * (grade == "C45") + rng.normal(0, NOISE_K), 1),
            }
        )
    return heats


def bof_heats(count, seed=0, first=0):
    rng = np.random.default_rng(seed)
    heats = []
    for number in range(first, first + count):
        scrap, oxygen = round(rng.normal(45000, 3000)), round(rng.normal(10000, 200))
        end = 1660 - 0.008 * (scrap - 45000) + 0.03 * (oxygen - 10000)
        heats.append(
            {
                "heat": str(7000 + number),
                "scrap_kg": scrap,
                "hot_metal_si_pct": round(rng.uniform(0.3, 0.7), 2),
                "oxygen_nm3": oxygen,
                "planned_oxygen_nm3": oxygen + round(rng.normal(0, 60)),
                "lining_age_heats": 100 + number,
                T: round(end + rng.normal(0, 5), 1),
                C: round(0.06 * np.exp(-(oxygen - 10000) / 500 + rng.normal(0, 0.1)), 4),
            }
        )
    return heats


def shifted(heats, by_k):
    return [heat | {T: heat[T] + by_k} for heat in heats]


def changed(heats, place, **values):
    return [heat | values if n == place else heat for n, heat in enumerate(heats)]
