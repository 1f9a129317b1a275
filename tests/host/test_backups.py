"""Backups, by hand and on a schedule, and restoring them."""

import os
import shutil
import zipfile

import pytest

from host.journals import START, add_heat, contents, crashed, open_journal, temperatures
from meltgate.api import Estimate, Reading
from meltgate.journal import FILE, JournalReader
from meltgate.maintenance.backup import back_up
from support import until


def test_restore_beside_a_stale_log_is_whole_and_keeps_that_log(tmp_path, command):
    config, _, held = crashed(tmp_path / "old", settled=200)
    command("backup", tmp_path / "a.zip", "--config", config)
    config, state, _ = crashed(tmp_path / "spare")
    (state / FILE).unlink()
    log = (state / f"{FILE}-wal").read_bytes()
    assert "damaged-" in command("restore", tmp_path / "a.zip", "--config", config)
    assert command("repair", "--config", config) == "the journal is sound\n"
    assert contents(state) == held
    assert [path.read_bytes() for path in state.glob("damaged-*-wal")] == [log]


@pytest.mark.parametrize("name", ["state/../out", "beside/../out", "state/{folder}/out"])
def test_restore_refuses_a_file_that_would_land_outside_its_folders(tmp_path, command, name):
    config, state, _ = crashed(tmp_path / "gateway")
    command("backup", tmp_path / "a.zip", "--config", config)
    shutil.rmtree(state)
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as packed:
        packed.writestr(name.format(folder=tmp_path), "")
    assert "is damaged" in command("restore", tmp_path / "a.zip", "--config", config, status=2)
    assert not list(tmp_path.rglob("out"))


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("since", [[], [3.0]])
def test_a_backup_without_history_still_holds_all_that_a_restart_needs(
    tmp_path, command, history, since
):
    def add(journal, values):
        for value in values:
            journal.add_scans([[Reading("LF1", "argon_nm3", value, START)]], {"level2": {"n": 1}})

    config, state, _ = crashed(tmp_path)
    with open_journal(state) as journal:
        add(journal, [1.0, 2.0])
        journal.add_estimates([Estimate("LF1.T", "7", START, 1600.0)])
        journal.add_snapshot({"learnt": 2})
        add(journal, since)
    held = contents(state)
    back_up(config, state, tmp_path / "a.zip", history=history)
    shutil.rmtree(state)
    command("restore", tmp_path / "a.zip", "--config", config)
    with open_journal(state) as journal:
        add(journal, [4.0])
    assert contents(state) == held
    with JournalReader(state) as reader:
        assert [scan[0].value for scan in reader.scans(reader.snapshot()[1])] == [*since, 4.0]
        assert reader.bookmark("level2") == {"n": 1}
        assert len(reader.history("LF1.T")) == history


async def test_the_gateway_backs_itself_up_and_says_when_it_cannot(scripted, tmp_path, command):
    folder = tmp_path / "share" / "meltgate"
    gateway = scripted(backup={"folder": folder, "every_hours": 0.0001, "keep": 1})
    with open_journal(gateway.state) as journal:
        add_heat(journal, "6", START)

    def made():
        return sorted(folder.glob("meltgate-2*.zip"))

    async with gateway:
        await gateway.shows("Gateway.BackupFault", True)
        await gateway.shows("Gateway.Healthy", True)
        folder.mkdir(parents=True)
        (folder / "meltgate-by-hand.zip").touch()
        first = (await until(made))[0]
        await gateway.shows("Gateway.BackupFault", False)
        await until(lambda: not first.exists())

        os.truncate(gateway.state / FILE, 0)
        await gateway.shows("Gateway.JournalFault", True)
        kept = (await until(lambda: made()[2:] and made()))[0]
    assert (folder / "meltgate-by-hand.zip").exists()
    command("repair", "--backup", kept, "--config", gateway.config)
    assert temperatures(gateway.state) == [1600]
