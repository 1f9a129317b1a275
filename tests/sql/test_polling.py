"""What the engine makes of a database's rows, as they are written, corrected and deleted."""

import contextlib
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from meltgate.api import Missed, Reading, Site, StationSettings, UserError
from meltgate.engine import Shop
from meltgate.testing import SourceContract
from meltgate_plugins.ingest.database import Connection, Database
from meltgate_plugins.sql.source import SqlSource

STATIONS = {"LF1": StationSettings(stage="lf")}
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


def at(minutes):
    return NOON + timedelta(minutes=minutes)


def source_for(recipe):
    return SqlSource(SqlSource.Settings(recipe=recipe, poll_s=0.05), Site(STATIONS))


class Furnace:
    """An engine fed by the source, under a clock that the test sets. Heat 7 comes at the start."""

    follows_source = False

    def __init__(self, level2, moment=NOON):
        self.level2, self.moment, self.shop = level2, moment, Shop(STATIONS)
        self.bookmark, self.scans = None, None

    def now(self):
        return self.moment.timestamp()

    async def poll(self, moment=None):
        self.moment = moment or self.moment
        if self.scans is None:
            self.source = source = source_for(self.level2.recipe)
            self.scans = source.resume(self, self.bookmark) if self.bookmark else source.scans(self)
        given = await anext(self.scans)
        self.bookmark = json.loads(json.dumps(self.source.bookmark))
        for scan in given.scans if isinstance(given, Missed) else [given]:
            self.shop.apply(scan)
        return given

    async def disconnect(self):
        if self.scans:
            await self.scans.aclose()
        self.scans = None

    @property
    def stay(self):
        return self.shop.stations["LF1"].stay

    @property
    def samples(self):
        return sorted(probe.value for probe in self.stay.probes if probe.value is not None)

    @property
    def alloy(self):
        return self.stay.number("alloy_kg"), self.stay.verdict("alloy_kg").quality.name.lower()

    async def __aenter__(self):
        await self.poll()
        for heat in ("", "7"):
            self.shop.apply([Reading("LF1", "heat", heat, self.now())])
        return self

    async def __aexit__(self, *_):
        await self.disconnect()


async def test_late_corrected_and_deleted_rows(level2):
    async with Furnace(level2) as furnace:
        assert furnace.alloy == (0, "good")
        first = level2.insert("lab", "0007", at(9), "0.41")
        batch = level2.insert("added", "7", at(8), 12, 0.125)
        level2.insert("added", "7", at(8), 99, 0.5)
        await furnace.poll(at(10))
        assert (furnace.samples, furnace.alloy) == ([0.41], (125, "good"))
        assert await furnace.poll() == []

        late = level2.insert("lab", "7", at(2), "0.38")
        level2.insert("added", "7", at(3), 14, 0.05)
        level2.run("UPDATE lab SET carbon = '0.42' WHERE id = :id", id=first)
        level2.run("UPDATE added SET t = 0.1 WHERE id = :id", id=batch)
        await furnace.poll(at(11))
        assert (furnace.samples, furnace.alloy) == ([0.38, 0.42], (150, "good"))

        level2.run("DELETE FROM lab WHERE id = :id", id=late)
        level2.run("UPDATE added SET heat = '8' WHERE id = :id", id=batch)
        await furnace.poll(at(12))
        assert (furnace.samples, furnace.alloy) == ([0.42], (50, "good"))


async def test_any_run_of_changes_and_reconnections_ends_with_the_table_as_it_stands(on_sqlite):
    chance, db = random.Random(1), on_sqlite
    async with Furnace(db) as furnace:
        for minute in range(1, 60):
            row, moment = chance.randint(1, minute), at(chance.randint(1, minute))
            table, column = chance.choice([("lab", "carbon"), ("added", "t")])
            value = chance.randint(1, 4) / 8
            if (luck := chance.random()) < 0.6:
                db.insert(table, "7", moment, *[12] * (table == "added"), value)
            elif luck < 0.85:
                db.run(f"UPDATE {table} SET {column} = :v WHERE id = :id", v=value, id=row)
            else:
                db.run(f"DELETE FROM {table} WHERE id = :id", id=row)
            if chance.random() < 0.7:
                await furnace.disconnect()
            await furnace.poll(at(minute))
            assert furnace.samples == sorted(float(c) for (c,) in db.run("SELECT carbon FROM lab"))
            assert furnace.alloy == (
                1000 * sum(t for (t,) in db.run("SELECT t FROM added")),
                "good",
            )


async def test_it_catches_up_beyond_its_lookback_and_forgets_without_withdrawing(on_sqlite):
    async with Furnace(on_sqlite) as furnace:
        await furnace.disconnect()
        on_sqlite.insert("lab", "7", at(5), "0.4")
        await furnace.poll(at(3 * 1440))
        assert await furnace.poll(at(3 * 1440 + 20)) == []
    (stay,) = furnace.shop.stations["LF1"].gone
    assert [probe.value for probe in stay.probes] == [0.4]
    assert "0.4" not in json.dumps(furnace.bookmark)


async def test_a_bad_cell_holds_up_no_other_row_and_puts_its_total_in_doubt(on_sqlite, caplog):
    async with Furnace(on_sqlite) as furnace:
        for minute, carbon in enumerate(["0.4", "<0.01", "0.5"]):
            on_sqlite.insert("lab", "7", at(minute), carbon)
        on_sqlite.insert("added", "7", at(1), 12, 0.1)
        on_sqlite.insert("added", "7", at(2), 12, None)
        await furnace.poll(at(5))
        assert (furnace.samples, furnace.alloy) == ([0.4, 0.5], (100, "uncertain"))
    assert caplog.text.count("'<0.01' is not a number") == 1


async def test_a_row_waits_for_its_time_and_one_far_ahead_shows_a_wrong_zone(on_sqlite, caplog):
    async with Furnace(on_sqlite) as furnace:
        on_sqlite.insert("added", "7", at(0.5), 12, 0.1)
        assert await furnace.poll() == []
        await furnace.poll(at(1))
        assert furnace.alloy == (100, "good")
        on_sqlite.insert("added", "7", at(121), 12, 0.1)
        await furnace.poll()
        assert furnace.alloy == (100, "uncertain")
        assert furnace.shop.now == at(1).timestamp()
    assert "check the recipe's timezone" in caplog.text


async def test_both_passes_of_the_hour_that_comes_twice_keep_their_own_times(on_sqlite):
    on_sqlite.set_zone("Europe/Berlin")
    night = datetime(2024, 10, 27, tzinfo=UTC)
    moments = [night + timedelta(minutes=minutes) for minutes in (40, 70)]
    async with Furnace(on_sqlite, night) as furnace:
        for moment in moments:
            on_sqlite.insert("lab", "7", moment.astimezone(ZoneInfo("Europe/Berlin")), "0.4")
            await furnace.poll(moment + timedelta(minutes=5))
        await furnace.disconnect()
        await furnace.poll(night + timedelta(hours=3))
        assert [probe.time for probe in furnace.stay.probes] == [m.timestamp() for m in moments]


async def test_with_no_bookmark_a_batch_may_have_been_counted_already(on_sqlite):
    async with Furnace(on_sqlite) as furnace:
        on_sqlite.insert("added", "7", at(1), 12, 0.1)
        await furnace.poll(at(2))
        await furnace.disconnect()
        furnace.bookmark = None
        await furnace.poll()
        assert furnace.alloy[1] == "uncertain"


async def test_running_totals_are_not_summed_again(on_sqlite):
    recipe = on_sqlite.recipe.read_text().replace(
        'code = "material", codes = [12, 14]', 'kind = "total"'
    )
    on_sqlite.recipe.write_text(recipe)
    async with Furnace(on_sqlite) as furnace:
        for minute, tonnes in ((1, 0.1), (3, 0.4), (2, 0.25)):
            on_sqlite.insert("added", "7", at(minute), 12, tonnes)
            await furnace.poll(at(4))
        assert furnace.alloy == (400, "good")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SELECT * FROM", "DELETE FROM", "must be one SELECT"),
        ("booked >= :since", "booked >= :since; DROP TABLE lab", "must be one SELECT"),
        ("SELECT * FROM", "SELECT * INTO copy FROM", "must be one SELECT"),
        (" WHERE booked >= :since", "", ">= :since"),
        ('timezone = "UTC"', "", "needs the `timezone`"),
        ('time = "sampled"', "", "a `time` in each row"),
    ],
)
def test_a_recipe_that_cannot_be_polled_is_refused(on_sqlite, old, new, message):
    on_sqlite.recipe.write_text(on_sqlite.recipe.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        source_for(on_sqlite.recipe)


def connection_to(level2, **keys):
    database = Database(**{"url": level2.url, "password_env": "LEVEL2_PASSWORD"} | keys)
    return contextlib.closing(Connection(database, level2.recipe.parent, 1))


def test_the_database_itself_refuses_a_write_and_too_many_rows_are_refused(level2):
    for minute in range(3):
        level2.insert("lab", "7", at(minute), "0.4")
    with connection_to(level2) as connection:
        writing = "WITH x AS (SELECT 1) SELECT * FROM lab FOR UPDATE"
        with pytest.raises(UserError, match=r"read-?only"):
            connection.fetch(writing if "postgres" in level2.url else "DELETE FROM lab", NOON, 9)
        with pytest.raises(UserError, match="over 2 rows"):
            connection.fetch("SELECT * FROM lab", NOON, 2)
        query = (
            "SELECT heat FROM lab WHERE sampled >= :since AND carbon LIKE '0%' AND heat <> '1:2'"
        )
        assert len(connection.fetch(query, at(0.5).replace(tzinfo=None), 9).rows) == 2


def test_a_query_that_hangs_is_ended(on_postgres):
    with connection_to(on_postgres) as connection, pytest.raises(UserError, match="timeout"):
        connection.fetch("SELECT pg_sleep(60)", NOON, 9)


def test_a_wrong_password_is_told_of_and_not_shown(on_postgres, monkeypatch):
    monkeypatch.setenv("LEVEL2_PASSWORD", "hunter2")
    with pytest.raises(UserError, match="password authentication failed") as refusal:
        connection_to(on_postgres)
    assert "hunter2" not in str(refusal.value)


def test_ingest_finds_a_credential_beside_the_recipe(on_postgres, command, tmp_path):
    recipe = on_postgres.recipe
    recipe.write_text(recipe.read_text().replace('_env = "LEVEL2_PASSWORD"', '_credential = "db"'))
    on_postgres.insert("lab", "7", at(0), "0.4")
    assert "db.password" in command("ingest", recipe, "--out", tmp_path / "out", status=2)
    (tmp_path / "db.password").write_text(on_postgres.password + "\n")
    assert "1 readings" in command("ingest", recipe, "--out", tmp_path / "out")


def test_a_mistyped_sqlite_file_is_not_created(on_sqlite, tmp_path):
    with pytest.raises(UserError, match="unable to open"):
        connection_to(on_sqlite, url="sqlite:///levle2.db")
    assert not (tmp_path / "levle2.db").exists()


def test_ingest_reads_the_same_recipe(level2, command, tmp_path):
    level2.insert("added", "7", at(1), 12, 1.234)
    for minute, carbon in ((0, "0.38"), (9, "0,41")):
        level2.insert("lab", "7", at(minute), carbon)
    command("ingest", level2.recipe, "--out", tmp_path / "out")
    assert (tmp_path / "out/LF1-heats.csv").read_text().split() == [
        "heat,time,alloy_kg,probe_carbon_pct,start_carbon_pct,end_carbon_pct",
        "7,2024-03-01T12:00:00Z,1234,0.38,0.38,0.41",
    ]


class TestContract(SourceContract):
    plugin = SqlSource

    @pytest.fixture(autouse=True)
    def _database(self, on_sqlite):
        self.settings = {"recipe": on_sqlite.recipe}
