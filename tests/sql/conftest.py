"""Real databases for the `sql` source: an SQLite file, and a PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy

from support import free_port

PASSWORD = "p@ss:w/rd-4711"
TABLES = """
    CREATE TABLE lab (id INTEGER, heat TEXT, sampled TIMESTAMP, carbon TEXT);
    CREATE TABLE added (id INTEGER, heat TEXT, booked TIMESTAMP, material INTEGER, t NUMERIC)
"""
RECIPE = """
[stations.LF1]
stage = "lf"

[database]
url = "{url}"
password_env = "LEVEL2_PASSWORD"

[defaults]
timezone = "{zone}"

[tables.lab]
query = "SELECT id, heat, sampled, carbon FROM lab WHERE sampled >= :since"
time = "sampled"
signals.probe_carbon_pct = "carbon"

[tables.added]
query = "SELECT * FROM added WHERE booked >= :since"
time = "booked"
signals.alloy_kg = {{ column = "t", code = "material", codes = [12, 14], scale = 1000 }}
"""


class Level2:
    """A plant's database, with a recipe that reads it."""

    def __init__(self, url, folder):
        self.url, self.recipe, self.password = url, folder / "recipe.toml", PASSWORD
        writer = sqlalchemy.make_url(url)
        if writer.host:
            writer = writer.set("postgresql+psycopg", password=PASSWORD)
        self._engine = sqlalchemy.create_engine(writer, poolclass=sqlalchemy.NullPool)
        self._id = 0
        for statement in ("DROP TABLE IF EXISTS lab;DROP TABLE IF EXISTS added;" + TABLES).split(
            ";"
        ):
            self.run(statement)
        self.set_zone("UTC")

    def set_zone(self, zone):
        self.recipe.write_text(RECIPE.format(url=self.url, zone=zone))

    def run(self, statement, **values):
        with self._engine.begin() as connection:
            result = connection.execute(sqlalchemy.text(statement), values)
            return result.all() if result.returns_rows else None

    def insert(self, table, heat, moment, *values):
        """Returns the row's id."""
        self._id += 1
        cells = (self._id, heat, moment.replace(tzinfo=None).isoformat(" "), *values)
        named = {f"v{n}": cell for n, cell in enumerate(cells)}
        self.run(f"INSERT INTO {table} VALUES (:{', :'.join(named)})", **named)
        return self._id


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self.port = programs, folder, free_port()
        self.url = f"postgresql://meltgate@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        login = "--username=meltgate", "--auth=scram-sha-256", "--pwfile=password"
        self._run("initdb", *login, "--no-sync", "--encoding=UTF8", "--locale=C")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata=data"]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.PIPE
        )


@pytest.fixture(scope="session")
def postgres():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL's initdb")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found).resolve().parent, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("LEVEL2_PASSWORD", PASSWORD)


@pytest.fixture
def on_sqlite(tmp_path):
    return Level2(f"sqlite:///{tmp_path / 'level2.db'}", tmp_path)


@pytest.fixture
def on_postgres(postgres, tmp_path):
    return Level2(postgres.url, tmp_path)


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def level2(request):
    return request.getfixturevalue(request.param)
