"""A shop that a test works by hand, a scan at a time, with heats like the simulator's."""

import functools
import json

from meltgate.api import Cause, Reading, Site, StationSettings, bad, kind_of, tick
from meltgate.bundles import SHIPPED, load_bundle
from meltgate.engine import Engine
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings

STAGES = {"BOF1": "bof", "LF1": "lf", "LF2": "lf", "RH1": "rh", "Caster1": "caster"}
LIQUIDUS_C = 1512.9
GRADES = {"S355": {"aim_superheat_k": 25, "grade_c_pct": 0.18, "grade_mn_pct": 1.4}}
ANALYSIS_PCT = {"c": 0.18, "si": 0.3, "mn": 1.35, "p": 0.015, "s": 0.008}
ANALYSIS_PCT |= {"cu": 0.05, "ni": 0.03, "cr": 0.05, "al": 0.035}
GRADE_TAGS = {f"grade_{element}_pct": pct for element, pct in ANALYSIS_PCT.items()}
GRADE_TAGS |= {"aim_superheat_k": 25, "liquidus_c": LIQUIDUS_C}
UNTAGGED = dict.fromkeys(GRADE_TAGS)
"""Leaves the grade to the table."""
PLAN = GRADE_TAGS | {
    "grade": "S355",
    "ladle": 3,
    "sequence_position": 2,
    "delay_min": 0,
    "planned_lf_travel_min": 10,
    "planned_rh_travel_min": 10,
    "planned_caster_travel_min": 20,
    "planned_lf_min": 35,
    "planned_rh_min": 25,
}
ON_ARRIVAL = {
    "bof": dict.fromkeys(("coolant_kg", "lime_kg", "alloy_kg", "oxygen_nm3", "blow_s"), 0)
    | {
        "phase": "charging",
        "hot_metal_kg": 180_000,
        "hot_metal_temperature_c": 1360,
        "hot_metal_c_pct": 4.35,
        "hot_metal_si_pct": 0.55,
        "hot_metal_mn_pct": 0.3,
        "hot_metal_p_pct": 0.09,
        "scrap_kg": 40_000,
        "aim_carbon_pct": 0.07,
        "lining_age_heats": 600,
        "vessel_idle_min": 16,
        "ladle_empty_min": 100,
        "ladle_preheat_min": 0,
        "ladle_age_heats": 40,
        "ladle_lid": 0,
        "aim_temperature_c": 1675,
        "planned_steel_t": 205,
        "planned_coolant_kg": 900,
        "planned_lime_kg": 9000,
        "planned_alloy_kg": 2900,
        "planned_oxygen_nm3": 10_800,
        "planned_blow_s": 970,
    },
    "lf": dict.fromkeys(("energy_kwh", "heating_min", "arc_on", "lime_kg"), 0)
    | {"aim_temperature_c": 1600, "planned_energy_kwh": 5500, "planned_heating_min": 14.4}
    | {"planned_treatment_min": 33, "planned_argon_min": 33, "planned_argon_nm3": 13}
    | {"planned_lime_kg": 600, "planned_alloy_kg": 400},
    "rh": {"aluminium_kg": 0, "oxygen_nm3": 0, "vessel_idle_min": 20, "lining_age_heats": 130}
    | {"aim_temperature_c": 1585, "planned_aluminium_kg": 120, "planned_oxygen_nm3": 90}
    | {"planned_treatment_min": 24, "planned_argon_min": 24, "planned_argon_nm3": 54}
    | {"planned_coolant_kg": 0, "planned_alloy_kg": 400},
}
IN_A_LADLE = {"phase": "treating"} | dict.fromkeys(
    ("coolant_kg", "alloy_kg", "treatment_min", "argon_min", "argon_nm3"), 0
)
BLOWN_NM3, ARC_KWH_PER_MIN = 10_700, 383


class Rig:
    """`bundles` are by stage. Settings are those of `[predictors.ladle]`."""

    def __init__(self, bundles, demo=True, grades=GRADES, **settings):
        self.stations = {name: StationSettings(stage=stage) for name, stage in STAGES.items()}
        served = {(n, bundles[s].card.kind): bundles[s] for n, s in STAGES.items() if s in bundles}
        self.site = Site(self.stations, served, grades=grades, demo=demo)
        self.settings = BathSettings(ladle={"advice": True, "ladles": [1, 2, 3, 4]} | settings)
        self.engine, self.now = self._engine(), 1e9
        self.engine.step([tick(self.now), *(Reading(n, "heat", "", self.now) for n in STAGES)])

    def __getitem__(self, tag):
        return self.engine.estimates[tag]

    def good(self, tag):
        """The tag's value, which has to be Good."""
        assert self[tag].verdict.good, self[tag]
        return self[tag].value

    def send(self, station, named=None, **values):
        """A value of None is not sent."""
        self.now += 1
        readings = [
            Reading(station, signal, value, self.now, kind_of(signal), heat=named)
            for signal, value in values.items()
            if value is not None
        ]
        self.engine.step([tick(self.now), *readings])

    def wait(self, minutes):
        self.now += 60 * minutes
        self.engine.step([tick(self.now)])

    def lose(self, station, signal="heat"):
        stale = bad(Cause.STALE_INPUT, f"{station} {signal} is stale")
        self.now += 1
        self.engine.step([Reading(station, signal, None, self.now, kind_of(signal), stale)])

    def charge(self, heat="A", route="LF1,Caster1", **values):
        self.send("BOF1", heat=heat, planned_route=route, **PLAN | ON_ARRIVAL["bof"] | values)

    def blow(self, oxygen_nm3=BLOWN_NM3):
        """Up to this total, at the usual rate. The lance stays in."""
        stay = self.engine.shop.stations["BOF1"].stay
        minutes = (oxygen_nm3 - stay.number("oxygen_nm3")) / 667
        self.send("BOF1", phase="blowing", lime_kg=9000)
        self.now += 60 * minutes
        self.send("BOF1", oxygen_nm3=oxygen_nm3, blow_s=stay.number("blow_s") + 60 * minutes)

    def turn_down(self, c=None, carbon_pct=None):
        self.send("BOF1", phase="finished")
        self.wait(1)
        self.send("BOF1", end_temperature_c=c, end_carbon_pct=carbon_pct)

    def tap(self, heat="A", route="LF1,Caster1", c=1675, **values):
        self.charge(heat, route, **values)
        self.blow()
        self.turn_down(c, 0.07)
        self.send("BOF1", phase="tapping", alloy_kg=2900)
        self.wait(6)
        self.leave("BOF1")

    def arrive(self, station, heat="A", route="Caster1", c=None, **values):
        stage = STAGES[station]
        own = IN_A_LADLE | ON_ARRIVAL[stage] if stage != "caster" else {"phase": "casting"}
        plan = PLAN | {"planned_route": route, "steel_t": 205}
        self.send(station, heat=heat, **plan | own | values)
        if c:
            self.wait(0.75)
            self.send(station, start_temperature_c=c)

    def treat(self, station, minutes, **more):
        """Time passes under argon, and the totals grow by so much. Any arc burns first."""
        if energy_kwh := more.pop("energy_kwh", 0):
            arc_min = min(energy_kwh / ARC_KWH_PER_MIN, minutes)
            self.send(station, arc_on=1)
            self._stir(station, arc_min, {"energy_kwh": energy_kwh, "heating_min": arc_min} | more)
            self.send(station, arc_on=0)
            minutes, more = minutes - arc_min, {}
        self._stir(station, minutes, more)

    def _stir(self, station, minutes, more):
        stay = self.engine.shop.stations[station].stay
        argon_nm3 = minutes * (2.2 if STAGES[station] == "rh" else 0.35)
        more |= {"treatment_min": minutes, "argon_min": minutes, "argon_nm3": argon_nm3}
        if "aluminium_kg" in more:
            more.setdefault("oxygen_nm3", 0.75 * more["aluminium_kg"])
        self.now += 60 * minutes
        self.send(station, **{signal: stay.number(signal) + k for signal, k in more.items()})

    def leave(self, station):
        self.send(station, heat="", phase="idle")

    def restart(self):
        saved = json.dumps(self.engine.save(), allow_nan=False)
        self.engine = self._engine()
        self.engine.restore(json.loads(saved))

    def what_if(self, heat="A", **changes):
        predictor = self.engine.predictors["bath"]
        (method,) = predictor.methods
        arguments = [heat, *(changes.pop(each.name, 0.0) for each in method.inputs[1:])]
        assert not changes
        answer = predictor.call(
            method.tag, self.engine.view("bath", self.engine.last_step), arguments
        )
        return dict(zip((each.name for each in method.outputs), answer, strict=True))

    def _engine(self):
        return Engine(self.stations, {"bath": BathPredictor(self.settings, self.site)})


@functools.cache
def shipped():
    return {stage: load_bundle(SHIPPED / f"{stage}-bath") for stage in set(STAGES.values())}


def fitted(**options):
    return Rig(shipped(), **options)


def textbook(**options):
    return Rig({}, **options)


def width(estimate):
    return estimate.high - estimate.low
