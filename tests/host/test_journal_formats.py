"""Upgrading the journals that earlier releases stored."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from meltgate.api import UserError
from meltgate.journal import FILE, FORMAT, Journal, JournalReader

RELEASED = Path(__file__).parents[1] / "released"


def ask(state, query):
    with closing(sqlite3.connect(state / FILE)) as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize(("release", "version"), [("0.1.0", 1), ("0.2.0", 2)])
def test_an_upgraded_journal_keeps_every_row_and_is_like_a_new_one(tmp_path, release, version):
    for copy in ("old", "upgraded"):
        with tarfile.open(RELEASED / f"{release}.tar.xz") as archive:
            archive.extractall(tmp_path / copy, filter="data")
    old, upgraded, new = tmp_path / "old/state", tmp_path / "upgraded/state", tmp_path
    for state in (upgraded, new):
        with closing(Journal(state, keep_days=90, max_mb=100)) as journal:
            assert not journal.fault
    assert ask(old, "PRAGMA user_version") == [(version,)]
    assert ask(upgraded, "PRAGMA user_version") == [(FORMAT,)]
    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    assert ask(upgraded, schema) == ask(new, schema)
    for (table,) in ask(old, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        rows = ask(old, f"SELECT * FROM {table}")
        assert rows and sorted(ask(upgraded, f"SELECT * FROM {table}")) == sorted(rows)


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    Journal(tmp_path, keep_days=90, max_mb=100).close()
    ask(tmp_path, f"PRAGMA user_version = {FORMAT + 1}")
    content = (tmp_path / FILE).read_bytes()
    for opening in (lambda: Journal(tmp_path, 90, 100), lambda: JournalReader(tmp_path)):
        with pytest.raises(UserError, match="upgrade meltgate"):
            opening()
    assert (tmp_path / FILE).read_bytes() == content
