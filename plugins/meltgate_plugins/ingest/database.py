"""Reading from a plant's database, and only reading."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, field_validator, model_validator

from meltgate.api import Section, UserError
from meltgate.system.credentials import read_credential

if TYPE_CHECKING:
    from sqlalchemy import URL

_TEXT_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|\[[^]]*]|--[^\n]*|/\*.*?\*/", re.DOTALL)
_SINCE = re.compile(r"(?<![:\w]):since\b")
_WRITING = re.compile(
    r";|\b(?:into|update|delete|insert|merge|exec|execute|drop|alter|create|truncate|commit)\b",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"://[^/]*:.*@|(?:password|pwd)(?:=|%3D)", re.IGNORECASE)
_FETCHED_AT_ONCE = 10_000


class _Kind(NamedTuple):
    driver: str
    extra: str
    """The extra of meltgate that installs the driver."""
    read_only: str
    """SQL Server has no such statement. There the rollback and the account's rights remain."""


_KINDS = {
    "postgresql": _Kind("psycopg", "postgresql", "SET TRANSACTION READ ONLY"),
    "mssql": _Kind("pymssql", "sqlserver", ""),
    "oracle": _Kind("oracledb", "oracle", "SET TRANSACTION READ ONLY"),
    "sqlite": _Kind("pysqlite", "", "PRAGMA query_only = 1"),
}


def _one_select(query: str) -> str:
    query = query.strip().removesuffix(";")
    code = _TEXT_OR_COMMENT.sub(" ", query)
    if not re.match(r"[\s(]*(?:select|with)\b", code, re.IGNORECASE) or _WRITING.search(code):
        raise ValueError("must be one SELECT: quote any column that is called like a command")
    return query


Query = Annotated[str, AfterValidator(_one_select)]


def takes_since(query: str) -> bool:
    return _SINCE.search(_TEXT_OR_COMMENT.sub(" ", query)) is not None


class Database(Section):
    url: str
    """Such as `postgresql://reader@level2/production`, with no password."""
    password_env: str | None = None
    """The name of the environment variable that holds the password."""
    password_credential: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    """The name of the systemd credential that holds it."""

    @field_validator("url")
    @classmethod
    def _without_password(cls, url: str) -> str:
        if _PASSWORD.search(url):
            raise ValueError("leave the password out, and give password_env or password_credential")
        return url

    @model_validator(mode="after")
    def _known_kind(self) -> Self:
        if self.password_env and self.password_credential:
            raise ValueError("give password_env or password_credential, not both")
        if re.split(r"[+:]", self.url)[0] not in _KINDS or "://" not in self.url:
            raise ValueError(f"the url must start with one of {'://, '.join(_KINDS)}://")
        return self

    def password(self) -> str | None:
        if self.password_credential:
            return read_credential(self.password_credential)
        if self.password_env and self.password_env not in os.environ:
            raise UserError(f"set the variable {self.password_env} to the database's password")
        return os.environ[self.password_env] if self.password_env else None


class Result(NamedTuple):
    header: list[str]
    rows: list[Sequence[object]]


class Connection:
    """An open connection. Every query runs in a transaction of its own, which is rolled back."""

    def __init__(self, database: Database, folder: Path, timeout_s: float) -> None:
        """An SQLite file is looked for from `folder`."""
        # It takes a quarter of a second to import, which a recipe of files should not pay.
        import sqlalchemy

        self._password, self._timeout_s = database.password(), timeout_s
        self._name = database.url
        with self._explained():
            url = sqlalchemy.make_url(database.url)
            self._kind = _KINDS[url.get_backend_name()]
            url = self._completed(url, folder)
            try:
                engine = sqlalchemy.create_engine(
                    url, poolclass=sqlalchemy.NullPool, connect_args=self._time_limits(url)
                )
            except ImportError as error:
                raise UserError(
                    f"the driver {error.name} is not installed: "
                    f"pip install 'meltgate[{self._kind.extra}]' brings the usual one"
                ) from None
            self._connection = engine.connect()
            if url.get_driver_name() == "oracledb":
                driver: Any = self._connection.connection.driver_connection
                driver.call_timeout = round(1000 * timeout_s)

    def fetch(self, query: str, since: datetime, most_rows: int) -> Result:
        """`since` is bound to `:since` as a date and time with no zone."""
        from sqlalchemy import DateTime, bindparam, text

        with self._explained():
            statement = text(query).execution_options(yield_per=_FETCHED_AT_ONCE)
            if takes_since(query):
                statement = statement.bindparams(bindparam("since", since, DateTime))
            try:
                if self._kind.read_only:
                    self._connection.exec_driver_sql(self._kind.read_only)
                if self._connection.dialect.name == "postgresql":
                    limit = text("SELECT set_config('statement_timeout', :ms, true)")
                    self._connection.execute(limit, {"ms": str(round(1000 * self._timeout_s))})
                with self._connection.execute(statement) as found:
                    result = Result(list(found.keys()), [])
                    for rows in found.partitions():
                        result.rows.extend(rows)
                        if len(result.rows) > most_rows:
                            raise UserError(f"the query gives over {most_rows:,} rows: narrow it")
                return result
            finally:
                self._connection.rollback()

    def close(self) -> None:
        self._connection.close()

    def _completed(self, url: "URL", folder: Path) -> "URL":
        if url.get_backend_name() == "sqlite":
            # Opened for writing, a mistyped name would be created.
            file = f"file:{quote(str(folder / (url.database or '')))}"
            return url.set(database=file).update_query_dict({"mode": "ro", "uri": "true"})
        usual = f"{url.drivername}+{self._kind.driver}"
        return url.set(url.drivername if "+" in url.drivername else usual, password=self._password)

    def _time_limits(self, url: "URL") -> dict[str, object]:
        """So that a call to a server that has vanished ends, as each driver spells that."""
        seconds = math.ceil(self._timeout_s)
        limits: dict[str, dict[str, object]] = {
            "psycopg": {
                "connect_timeout": seconds,
                "keepalives_idle": seconds,
                "tcp_user_timeout": 2000 * seconds,
            },
            "pymssql": {"login_timeout": seconds, "timeout": seconds},
            "oracledb": {"tcp_connect_timeout": seconds},
            "pysqlite": {"timeout": seconds},
        }
        return limits.get(url.get_driver_name(), {})

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The driver's own words, with no password and no traceback that could hold one."""
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (SQLAlchemyError, ValueError) as error:
            said = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            said = said.replace(self._password, "***") if self._password else said
            raise UserError(f"{self._name}: {said}") from None
