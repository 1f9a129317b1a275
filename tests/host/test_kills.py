"""Each command that writes is killed at seeded moments.

It must leave what was there before or what it meant to write, and work when it is run again.
MELTGATE_KILLS sets how many moments are tried for each.
"""

import asyncio
import itertools
import os
import random
import shutil
import zipfile

import pytest

from host import killing
from host.journals import START, T, add_heat, contents, crashed, open_journal, temperatures
from meltgate.api import UserError
from meltgate.bundles import SHIPPED, Bundle, load_bundle, write_bundle
from meltgate.certificates import load_own
from meltgate.journal import FILE
from meltgate.service.control_client import request
from meltgate.system.files import write_whole
from support import until

KILLS = int(os.environ.get("MELTGATE_KILLS", 8))


def files(folder):
    """All but SQLite's own, which any reader may make."""
    found = (path for path in folder.rglob("*") if path.is_file())
    names = {str(path.relative_to(folder)) for path in found}
    return {name for name in names if not name.endswith(("-wal", "-shm"))}


def kills(folder, *arguments, work=killing.command, count=KILLS):
    """Yields after each kill. Then the work is run again, and must leave no more than it should."""
    before = shutil.copytree(folder, folder.with_name(f"{folder.name}-before"))
    moments = killing.run_killed(work, arguments, None)
    whole = files(folder)
    for moment in random.Random(0).sample(range(moments), min(count, moments)):
        shutil.rmtree(folder)
        shutil.copytree(before, folder)
        killing.run_killed(work, arguments, moment)
        yield
        killing.run_killed(work, arguments, None)
        assert {name for name in files(folder) - whole if "damaged-" not in name} == set(), moment


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    config, state, held = crashed(folder, settled=5)
    bundle = shutil.copytree(next(SHIPPED.glob("lf-*")), folder / "lf")
    kind = load_bundle(bundle).card.kind
    config.write_text(f'{config.read_text()}stations.LF1.models.{kind} = "lf"\n')
    load_own(state, [])
    return folder, config, state, held


def test_training_into_an_old_folder_leaves_the_old_bundle_or_the_new(tmp_path):
    card = load_bundle(next(SHIPPED.iterdir())).card
    old, new = (Bundle.of(card, {"a": text, "b": text * 2}) for text in (b"old", b"new"))
    write_bundle(old, folder := tmp_path / "bundle")
    (folder / "notes.txt").touch()
    found = [
        load_bundle(folder).id
        for _ in kills(folder, new, folder, work=write_bundle, count=2 * KILLS)
    ]
    assert set(found) == {old.id, new.id}
    assert files(folder) == {"a.tflite", "b.tflite", "card.json", "notes.txt"}


def test_a_file_is_old_or_new_and_its_draft_has_no_name_until_it_is_whole(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    write_whole(path := folder / "file", b"old")
    found = [
        sorted(each.read_bytes() for each in folder.iterdir())
        for _ in kills(folder, path, b"new", work=write_whole, count=99)
    ]
    assert found.count([b"new", b"old"]) <= 1
    assert {tuple(each) for each in found} - {(b"new", b"old")} == {(b"old",), (b"new",)}


def test_backup(shop, command):
    folder, config, state, held = shop
    command("backup", archive := folder / "a.zip", "--config", config)
    for _ in kills(folder, "backup", archive, "--config", config):
        with zipfile.ZipFile(archive) as packed:
            assert packed.testzip() is None and f"state/{FILE}" in packed.namelist()
        assert contents(state) == held


def test_restore(shop, command, tmp_path):
    folder, config, state, held = shop
    command("backup", tmp_path / "a.zip", "--config", config)
    certificate, bundle = load_own(state, [])[0], load_bundle(folder / "lf").id
    shutil.rmtree(folder)
    folder.mkdir()
    for _ in kills(folder, "restore", tmp_path / "a.zip", "--config", config):
        if not (state / FILE).exists():
            command("restore", tmp_path / "a.zip", "--config", config)
        assert contents(state) == held
        assert (load_own(state, [])[0], load_bundle(folder / "lf").id) == (certificate, bundle)


def test_repair(shop):
    folder, config, state, held = shop
    os.truncate(state / FILE, 0)
    for _ in kills(folder, "repair", "--config", config):
        with open_journal(state):
            assert contents(state) == held


def test_import(shop):
    folder, config, state, held = shop
    rows = "".join(f"{heat},1580\n" for _, heat, _ in held["heats"])
    (folder / "lab.csv").write_text(f"heat,{T}\n{rows}")
    before = temperatures(state)
    for _ in kills(folder, "import", folder / "lab.csv", "--config", config):
        assert (temperatures(state), len(contents(state)["actions"])) in [
            (before, 1),
            ([1580] * 10, 2),
        ]


def test_export(shop, command):
    folder, config, _, _ = shop
    command("export", "--out", out := folder / "out", "--config", config)
    exported = {path: path.read_bytes() for path in out.iterdir()}
    for _ in kills(folder, "export", "--out", out, "--config", config):
        assert {path: path.read_bytes() for path in exported} == exported


def test_certs_renew(shop):
    folder, config, state, held = shop
    old = load_own(state, [])[0]
    key = (state / "certificates/own.pem").read_bytes()
    for _ in kills(folder, "certs", "renew", "--config", config):
        holder = "own" if load_own(state, [])[0] == old else "previous"
        assert (state / f"certificates/{holder}.pem").read_bytes() == key
        assert contents(state)["heats"] == held["heats"]


def test_certs_trust(shop, command, tmp_path):
    folder, config, _, _ = shop
    first, second = (tmp_path / name / "certificates/own.der" for name in "ab")
    for name in "ab":
        load_own(tmp_path / name, [])
    command("certs", "trust", first, "--config", config)
    before = set(command("certs", "list", "--config", config).splitlines())
    for _ in kills(folder, "certs", "trust", second, "--config", config):
        listed = set(command("certs", "list", "--config", config).splitlines())
        assert before <= listed
        assert len(listed - before) <= 1


def test_install(tmp_path, command):
    command("install", "--root", whole := tmp_path / "whole")
    (root := tmp_path / "root").mkdir()
    for _ in kills(root, "install", "--root", root):
        for name in files(root) & files(whole):
            assert (root / name).read_bytes() == (whole / name).read_bytes()


async def test_a_gateway_killed_among_orders_keeps_all_that_it_acknowledged(scripted):
    gateway, rng, serials = scripted(), random.Random(0), itertools.count()
    with open_journal(gateway.state) as journal:
        for heat in "AB":
            add_heat(journal, heat, START)
    acknowledged = []

    def order_until_refused():
        while True:
            value = 1500 + next(serials) / 100
            try:
                request(gateway.state, "add_results", results=[["", h, T, value] for h in "AB"])
                acknowledged.append(value)
                request(gateway.state, "reset", station="LF1")
                acknowledged.append(value)
            except UserError:
                return

    for _ in range(KILLS // 3):
        await gateway.start(connect=False)
        ordering = asyncio.create_task(asyncio.to_thread(order_until_refused))
        wanted = len(acknowledged) + rng.randint(1, 9)
        await until(lambda wanted=wanted: len(acknowledged) >= wanted)
        await asyncio.sleep(rng.uniform(0, 0.02))
        await gateway.stop(kill=True)
        await ordering
        first, second = temperatures(gateway.state)[:2]
        assert first == second >= acknowledged[-1]
        assert len(contents(gateway.state)["actions"]) >= len(acknowledged)
