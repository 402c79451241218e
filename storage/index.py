"""Opens the index, on SQLite or PostgreSQL, and brings it to this release's schema."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from storage.files import FileStore

_MIGRATION_LOCK = 0x4C495645


class StorageError(Exception):
    """The data folder or the database cannot be used. The text holds no password."""


class Index:
    """The database together with the files that it describes. Any number of threads and processes may share it."""

    def __init__(self, data_dir: Path, database_url: str | None = None) -> None:
        try:
            self.files = FileStore(data_dir)
            self.url = _postgresql(database_url) if database_url else _sqlite(data_dir / "index.sqlite")
        except OSError as error:
            raise StorageError(f"The data folder {data_dir} cannot be used: {error.strerror}") from None
        self.is_sqlite = not database_url
        self.engine = create_engine(
            self.url,
            hide_parameters=True,  # errors are logged, and parameters name patients
            max_overflow=-1,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 30} if self.is_sqlite else {"connect_timeout": 10},
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(self.engine, expire_on_commit=False)
        self._writing = sessionmaker(self._writer, expire_on_commit=False)
        try:
            self._migrate()
        except DBAPIError as error:
            raise StorageError(f"The index at {self.url} cannot be opened: {error.orig}") from None
        except CommandError as error:
            raise StorageError(f"The index at {self.url} is from a later release; install that ({error})") from None

    def read(self) -> Session:
        """A session for reading."""
        return self._reading()

    def write(self) -> AbstractContextManager[Session]:
        """One transaction, durable when the block ends."""
        return self._writing.begin()

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        settings = Config()
        settings.set_main_option("script_location", "storage:migrations")
        with self._writer.begin() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def _postgresql(url: str) -> URL:
    try:
        return make_url(url).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise StorageError("The database URL should read postgresql://user:password@host:port/database") from None


def _sqlite(path: Path) -> URL:
    # Never open an existing file here: closing it would drop this process's SQLite locks.
    if not path.exists():
        path.touch(mode=0o600)
    return URL.create("sqlite", database=str(path.absolute()))


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads and only then writes fails at once if another wrote meanwhile, so writers lock first.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
