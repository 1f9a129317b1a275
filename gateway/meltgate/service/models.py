"""Which bundle serves at each station, which served before it, and which runs in shadow."""

import copy
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter

from meltgate.api import Site, UserError
from meltgate.bundles import Bundle, load_bundle, write_bundle
from meltgate.settings import Settings
from meltgate.system.files import write_whole


class Slot(BaseModel):
    """One kind of model at one station, by bundle ids."""

    station: str
    kind: str
    configured: str | None = None
    """What the settings last named. When they name another, that one serves."""
    served: list[str] = Field(default_factory=list)
    """Oldest first; the last one serves."""
    shadow: str | None = None
    trial: Literal["candidate", "proven", "probation"] | None = None
    """Set while retraining, and no operator, is trying a model. On probation the newcomer serves,
    and whatever served before it runs in shadow."""

    @property
    def serving(self) -> str | None:
        return next(reversed(self.served), None)

    @property
    def has_shadow(self) -> bool:
        return bool(self.shadow or self.trial)

    @property
    def in_shadow(self) -> str | None:
        """None in a shadow stands for doing without a bundle of this kind."""
        return next(reversed(self.served[:-1]), None) if self.trial == "probation" else self.shadow

    def end_shadow(self) -> None:
        self.shadow = self.trial = None

    def promote(self, bundle_id: str) -> None:
        self.served.append(bundle_id)
        self.end_shadow()

    def roll_back(self) -> None:
        self.served.pop()
        self.end_shadow()


class _SlotsFile(BaseModel):
    format: Literal[2] = 2
    slots: list[Slot]


_STORED: TypeAdapter[_SlotsFile | list[Slot]] = TypeAdapter(_SlotsFile | list[Slot])
"""Format 1 was a bare list."""


class Models:
    """Keeps a copy of each bundle in the state folder, so a damaged original stops nothing."""

    def __init__(self, settings: Settings, demo: bool = False) -> None:
        self._settings, self._demo = settings, demo
        self._folder = settings.state / "models"
        self._bundles: dict[str, Bundle] = {}
        self.faults: dict[tuple[str, str], str] = {}
        self.slots = {
            (s.station, s.kind): s for s in self._saved() if s.station in settings.stations
        }
        for name, station in settings.stations.items():
            for kind, folder in station.models.items():
                self._configure(self.slot(name, kind), folder)
        for slot in self.slots.values():
            if slot.configured and slot.kind not in settings.stations[slot.station].models:
                slot.configured, slot.served = None, []
                if slot.trial:
                    slot.end_shadow()

    def copy(self) -> "Models":
        """One that can be changed while this one serves."""
        twin = copy.copy(self)
        twin.slots, twin.faults = copy.deepcopy(self.slots), dict(self.faults)
        used = {each for slot in self.slots.values() for each in (*slot.served[-2:], slot.shadow)}
        twin._bundles = {key: bundle for key, bundle in self._bundles.items() if key in used}
        return twin

    def require_station(self, station: str) -> None:
        if station not in self._settings.stations:
            raise UserError(
                f"no station is called {station}: choose from {', '.join(self._settings.stations)}"
            )

    def slot(self, station: str, kind: str) -> Slot:
        self.require_station(station)
        return self.slots.setdefault((station, kind), Slot(station=station, kind=kind))

    def at(self, station: str) -> list[Slot]:
        return [slot for slot in self.slots.values() if slot.station == station]

    def serving(self, station: str) -> list[str]:
        return sorted(slot.serving for slot in self.at(station) if slot.serving)

    def admit(self, station: str, kind: str, bundle: Bundle) -> None:
        stage, card = self._settings.stations[station].stage, bundle.card
        if (card.kind, card.stage) != (kind, stage):
            raise UserError(
                f"{station} needs a bundle of kind {kind} for stage {stage}, "
                f"but this one is of kind {card.kind} for stage {card.stage}"
            )
        self._bundles[bundle.id] = bundle

    def bundle(self, bundle_id: str) -> Bundle:
        if bundle_id not in self._bundles:
            self._bundles[bundle_id] = load_bundle(self._folder / bundle_id)
        return self._bundles[bundle_id]

    def site(self, shadow: Slot | None = None) -> Site:
        """The plant with the serving bundles, or with one slot's candidate in place of its own."""
        bundles = {}
        for key, slot in self.slots.items():
            wanted = slot.in_shadow if slot is shadow else slot.serving
            try:
                if wanted is not None:
                    bundles[key] = self.bundle(wanted)
            except UserError as error:
                self.faults.setdefault(key, str(error))
        settings = self._settings
        return Site(
            settings.stations, bundles, self.faults, settings.grades, {}, settings.state, self._demo
        )

    def save(self) -> None:
        for bundle in self._bundles.values():
            try:
                load_bundle(self._folder / bundle.id)
            except UserError:
                write_bundle(bundle, self._folder / bundle.id)
        if self.slots or self._folder.exists():
            self._folder.mkdir(exist_ok=True)
            stored = _SlotsFile(slots=list(self.slots.values()))
            write_whole(self._folder / "slots.json", stored.model_dump_json(indent=1).encode())

    def _saved(self) -> list[Slot]:
        path = self._folder / "slots.json"
        try:
            stored = _STORED.validate_json(path.read_bytes()) if path.exists() else []
        except ValueError as error:
            raise UserError(
                f"{path} is damaged: restore it, or delete it to serve the configured models"
            ) from error
        return stored if isinstance(stored, list) else stored.slots

    def _configure(self, slot: Slot, folder: Path) -> None:
        try:
            bundle = load_bundle(folder)
            self.admit(slot.station, slot.kind, bundle)
        except UserError as error:
            self.faults[slot.station, slot.kind] = (
                f"stations.{slot.station}.models.{slot.kind}: {error}"
            )
            return
        if bundle.id != slot.configured:
            slot.configured = bundle.id
            if slot.served[-1:] != [bundle.id]:
                slot.served.append(bundle.id)
                if slot.trial:
                    slot.end_shadow()
