"""Opens the index, on SQLite or PostgreSQL, and brings it to this release's schema."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError, OperationalError, ProgrammingError
from sqlalchemy.orm import Session, sessionmaker

from storage.files import FileStore, is_disk_fault

_MIGRATION_LOCK = 0x4C495645
_BUSY_SECONDS = 30
_POSTGRESQL_DEFAULTS = {
    "client_encoding": "utf8",
    # A server that vanishes without a word is noticed within a minute, and not after the kernel's two hours.
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
}


class StorageError(Exception):
    """The data folder or the database cannot be used. The text holds no password."""


def is_outage(error: BaseException) -> bool:
    """Whether the database or the disk failed, and not the work that was being done with them."""
    if isinstance(error, DBAPIError):
        return not isinstance(error, DataError | IntegrityError | ProgrammingError)
    return is_disk_fault(error)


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
            connect_args={"timeout": _BUSY_SECONDS} if self.is_sqlite else {"connect_timeout": 10},
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(self.engine, expire_on_commit=False)
        self._writing = sessionmaker(self._writer, expire_on_commit=False)
        self._turn = threading.Lock()
        self._place = self.url.set(query={})
        try:
            self._migrate()
        except DBAPIError as error:
            raise StorageError(f"The index at {self._place} cannot be opened: {error.orig}") from None
        except CommandError as error:
            raise StorageError(f"The index at {self._place} is from a later release; install that ({error})") from None

    def read(self) -> Session:
        """A session for reading."""
        return self._reading()

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, durable when the block ends."""
        with self._in_turn(), self._writing.begin() as session:
            yield session

    def erase_traces(self, wait_seconds: int = _BUSY_SECONDS) -> None:
        """Empties SQLite's write-ahead log, which keeps earlier versions of deleted rows.

        Nothing can be written while it waits for the readers. If one outlasts `wait_seconds`, the log stays.
        """
        if self.is_sqlite:
            with self._in_turn(), self.engine.execution_options(bare=True).connect() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={wait_seconds * 1000}").close()
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}").close()

    def verify(self) -> None:
        """Reads all of an SQLite index, and raises `StorageError` if it is damaged."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
            if verdict != "ok":
                raise StorageError(f"The index at {self._place} is damaged: {verdict}")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Queues this process's writers. SQLite's own lock is polled, so among many threads one can lose for long."""
        if not self.is_sqlite:
            yield
            return
        if not self._turn.acquire(timeout=_BUSY_SECONDS):
            raise OperationalError(None, None, TimeoutError("database is locked"))
        try:
            yield
        finally:
            self._turn.release()

    def _migrate(self) -> None:
        settings = Config()
        settings.set_main_option("script_location", "storage:migrations")
        with self._writer.begin() as connection:
            if not self.is_sqlite:
                self._require_utf8(connection)
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings.attributes.update(connection=connection, files=self.files)
            command.upgrade(settings, "head")

    def _require_utf8(self, connection: Connection) -> None:
        if (encoding := connection.scalar(select(func.current_setting("server_encoding")))) != "UTF8":
            raise StorageError(
                f"The database at {self._place} has the encoding {encoding}, and patients' names need UTF8. "
                "Make one with `createdb --encoding=UTF8 --locale=C --template=template0`."
            )


def _postgresql(url: str) -> URL:
    try:
        given = make_url(url)
        return given.set(drivername="postgresql+psycopg", query=_POSTGRESQL_DEFAULTS | dict(given.query))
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
    options = connection.get_execution_options()
    if not options.get("bare"):
        # A transaction that reads and only then writes fails at once if another wrote meanwhile, so writers lock first.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")
