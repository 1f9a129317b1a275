"""A journal that is cut short, overwritten, renamed, or on a full disk."""

import os
import random
import resource
import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest

from host.journals import START, T, add_heat, contents, crashed, open_journal, temperatures
from meltgate.api import Reading, Step, UserError
from meltgate.journal import FILE, StoredResult
from meltgate.service.recorders import RecorderThread
from support import until

LOG = f"{FILE}-wal"
HARMS = {
    "cut to nothing": lambda path: os.truncate(path, 0),
    "cut to one byte": lambda path: os.truncate(path, 1),
    "deleted": lambda path: path.unlink(),
    "renamed without its log": lambda path: path.rename(path.with_name("damaged-1.sqlite")),
}


@contextmanager
def full_disk(process=0):
    limits = resource.prlimit(process, resource.RLIMIT_FSIZE)
    resource.prlimit(process, resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(process, resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("harm", HARMS)
def test_the_log_outlives_its_file_and_the_alarm_is_raised(tmp_path, command, harm):
    config, state, held = crashed(tmp_path)
    HARMS[harm](state / FILE)
    log = (state / LOG).read_bytes()
    refusal = command("backup", tmp_path / "a.zip", "--config", config, status=2)
    assert "meltgate repair" in refusal
    with open_journal(state) as journal:
        assert "was damaged" in journal.fault
    assert contents(state) == held
    assert temperatures(state) == [1600, 1600, 1600, 1600, 1555.5]
    assert [path.read_bytes() for path in state.glob("damaged-*-wal")] == [log]


def test_an_emptied_journal_with_no_log_raises_the_alarm_too(tmp_path):
    with open_journal(tmp_path) as journal:
        add_heat(journal, "7", START)
    os.truncate(tmp_path / FILE, 0)
    with open_journal(tmp_path) as journal:
        assert "was damaged" in journal.fault


@pytest.mark.parametrize("harm", HARMS)
def test_a_file_that_is_lost_while_it_is_written_is_noticed_at_once(tmp_path, harm):
    with open_journal(tmp_path) as journal:
        add_heat(journal, "7", START)
        journal.flush()
        HARMS[harm](tmp_path / FILE)
        add_heat(journal, "8", START + 3600, temperature_c=1610.0)
        assert journal.flush() and journal.wants_snapshot and "was damaged" in journal.fault
    assert temperatures(tmp_path) == [1600, 1610]


def test_a_file_that_vacuum_has_shrunk_is_sound(tmp_path):
    with open_journal(tmp_path) as journal:
        journal.add_scans([[Reading("LF1", "grade", "S235" * 99, START)]] * 999)
    with open_journal(tmp_path) as journal, closing(sqlite3.connect(tmp_path / FILE)) as db:
        size = (tmp_path / FILE).stat().st_size
        db.executescript("DELETE FROM readings; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        assert (tmp_path / FILE).stat().st_size < size
        assert journal.flush() and not journal.fault


@pytest.mark.parametrize("seed", range(8))
def test_repair_saves_all_but_the_heats_on_the_harmed_pages(tmp_path, command, seed):
    config, state, held = crashed(tmp_path, settled=300)
    rng, content = random.Random(seed), bytearray((state / FILE).read_bytes())
    lost = set()
    for page in {seed, *rng.sample(range(len(content) // 4096), 3)}:
        harmed = content[page * 4096 : (page + 1) * 4096]
        lost |= {stay for stay in held["heats"] if f"LF1{stay[1]}".encode() in harmed}
        content[page * 4096 : (page + 1) * 4096] = rng.randbytes(4096)
    (state / FILE).write_bytes(content)
    assert "saved from it" in command("repair", "--config", config)
    saved = contents(state)
    assert saved["heats"].items() <= held["heats"].items()
    assert held["heats"].keys() - saved["heats"].keys() <= lost
    assert (saved["actions"], saved["snapshot"]) == (held["actions"], held["snapshot"])
    assert command("repair", "--config", config) == "the journal is sound\n"


def test_repair_saves_the_heats_before_a_cut(tmp_path, command):
    config, state, held = crashed(tmp_path, settled=600)
    left = (state / FILE).read_bytes().partition(b"LF1S300")[0]
    (state / FILE).write_bytes(left)
    command("repair", "--config", config)
    saved = contents(state)["heats"]
    assert saved.items() <= held["heats"].items()
    assert {"S0", "S100", "L604"} <= {heat for _, heat, _ in saved} and len(saved) < 500


def test_repair_leaves_a_sound_journal_alone_even_on_a_full_disk(tmp_path, command):
    config, state, held = crashed(tmp_path)
    with full_disk():
        refusal = command("repair", "--config", config, status=2)
        elsewhere = command("backup", tmp_path / "a.zip", "--config", config, status=2)
    assert "cannot be written" in refusal
    assert "no damage" in elsewhere and "repair" not in elsewhere
    assert command("repair", "--config", config) == "the journal is sound\n"
    assert contents(state) == held and not list(state.glob("damaged*"))


def test_repair_adds_from_a_backup_what_was_lost_and_overwrites_nothing(tmp_path, command):
    config, state, held = crashed(tmp_path, settled=100)
    command("backup", tmp_path / "a.zip", "--config", config)
    with open_journal(state):
        pass
    os.truncate(state / FILE, 0)
    with open_journal(state) as journal:
        add_heat(journal, "new", START + 9e6)
        journal.store_results(
            [StoredResult(*max(held["heats"], key=lambda s: s[2]), T, 1566)], "", ""
        )
    for added in ("105 heats, 0 results, 1 actions", "0 heats, 0 results, 0 actions"):
        assert added in command("repair", "--backup", tmp_path / "a.zip", "--config", config)
    assert temperatures(state) == [1600] * 104 + [1566, 1600]
    assert [action[1] for action in contents(state)["actions"]] == ["", "lab"]


def test_a_full_disk_at_the_first_start_is_no_damage(tmp_path):
    with full_disk(), open_journal(tmp_path) as journal:
        assert "cannot be written" in journal.fault
    with open_journal(tmp_path) as journal:
        assert not journal.fault


async def test_no_order_is_acknowledged_on_a_full_disk(scripted, tmp_path):
    (lab := tmp_path / "lab.csv").write_text(f"heat,{T}\n6,1580\n")
    gateway = scripted()
    with open_journal(gateway.state) as journal:
        add_heat(journal, "6", START)
    async with gateway:
        with full_disk(gateway.process.pid):
            assert "Nothing was imported" in await gateway.command("import", lab, status=2)
            for order in (["reset", "LF1"], ["reload"]):
                assert "may not outlast a restart" in await gateway.command(*order, status=2)
            await gateway.command("certs", "renew", status=2)
        await gateway.shows("Gateway.JournalFault", False)
        assert temperatures(gateway.state) == [1600]
        assert "1 results imported" in await gateway.command("import", lab)
        await gateway.stop(kill=True)
    assert temperatures(gateway.state) == [1580]
    assert [a[2] for a in contents(gateway.state)["actions"]] == ["import", "reload", "reset"]


def test_an_old_sqlite_is_refused_by_check(tmp_path, command, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    assert "needs 3.34" in command("check", "--config", crashed(tmp_path)[0], status=2)


async def test_the_journals_thread_outlives_a_fault_that_nobody_foresaw(tmp_path, monkeypatch):
    with open_journal(tmp_path) as journal:
        with monkeypatch.context() as patch:
            patch.setattr("meltgate.journal._writer_thread.trim", lambda *_: 1 / 0)
            journal.start()
            await until(lambda: "division by zero" in journal.fault)
        add_heat(journal, "7", START)
        await until(lambda: not journal.fault and temperatures(tmp_path) == [1600])


async def test_a_journal_thread_that_hangs_raises_the_alarm(tmp_path, monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr("meltgate.journal._writer_thread.trim", lambda *_: not freed.wait(60))
    monkeypatch.setattr("meltgate.journal._writer_thread.STALL_S", 0.5)
    with open_journal(tmp_path) as journal:
        journal.start()
        await until(lambda: "stuck" in journal.fault)
        freed.set()
        await until(lambda: not journal.fault)


class Misbehaving:
    """A recorder that calls the event of each step."""

    def record(self, step):
        step.events[0]()

    def close(self):
        raise UserError("the last file was not closed")


async def test_a_recorder_that_exits_hangs_or_cannot_close_is_reported(monkeypatch, caplog):
    monkeypatch.setattr("meltgate.service.recorders.STALL_S", 0.1)
    thread, freed = RecorderThread("frames", Misbehaving()), threading.Event()

    def put(event):
        thread.put(Step(0.0, {}, [event], frozenset(), {}))
        return thread.fault

    def leave():
        raise SystemExit

    thread.start()
    put(leave)
    await until(lambda: "SystemExit" in thread.fault)
    put(int)
    await until(lambda: not thread.fault)
    put(freed.wait)
    await until(lambda: "stuck" in put(int))
    freed.set()
    thread.stop()
    assert "the last file was not closed" in caplog.text


def test_a_stopped_gateway_leaves_the_whole_journal_in_its_file(tmp_path):
    with open_journal(tmp_path) as journal:
        add_heat(journal, "7", START)
    assert (tmp_path / LOG).stat().st_size == 0
    assert temperatures(tmp_path) == [1600]
