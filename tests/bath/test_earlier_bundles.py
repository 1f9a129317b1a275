"""An earlier release's network learnt the operator. The balance must still hold it to the steel."""

import tarfile
from pathlib import Path

import pytest

from bath.commands import T, column, good, predict, read

END = f"{T}_predicted"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).parents[1] / "released/0.2.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(("arc", "more_min"), [(0.5, 0), (0, 0), (1, 30), (1, 60)])
def test_less_arc_or_a_longer_stay_is_colder_or_not_good(stored, arc, more_min):
    model = stored / "bundles/lf-endpoint"
    heats = [h for h in read(stored / "lf-heats.csv") if float(h["energy_kwh"]) > 3000]
    assert good(predict(model, heats)).any()
    for heat in heats:
        edits = {name: float(heat[name]) * arc for name in ("energy_kwh", "heating_min")}
        edits["treatment_min"] = float(heat["treatment_min"]) + more_min
        before, after = (predict(model, [each]) for each in (heat, heat | edits))
        assert not good(after).any() or column(before, END) - column(after, END) > 15


def test_more_scrap_never_ends_a_blow_warmer(stored):
    model, heats = stored / "bundles/bof-endpoint", read(stored / "bof-heats.csv")
    heats = [heat | {T: ""} for heat in heats]
    cooled = [heat | {"scrap_kg": float(heat["scrap_kg"]) + 25_000} for heat in heats]
    assert (column(predict(model, cooled), END) < column(predict(model, heats), END)).all()
