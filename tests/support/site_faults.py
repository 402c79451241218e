"""Faults that strike a whole running node, each for as long as its context is open."""

import ctypes
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from tests.support.network import wait_for

_TABLE = "arrivals"
"""Only the receiving and the examining of a study need it, so the lists of studies can still be read."""
_CAP_DAC_OVERRIDE, _PR_CAPBSET_DROP, _CAPABILITY_VERSION = 1, 24, 0x20080522


def obey_file_modes():
    """Takes from this thread, and from all that it starts, root's right to write into a read-only folder."""
    if os.geteuid() == 0:
        libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        for effective_or_inheritable in (0, 2):
            sets[effective_or_inheritable] &= ~(1 << _CAP_DAC_OVERRIDE)
        assert libc.capset(header, sets) == libc.prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0) == 0


@contextmanager
def read_only(folder):
    """Where the tests run as root, it stops only those who came after `obey_file_modes`."""
    folder.chmod(0o500)
    try:
        yield
    finally:
        folder.chmod(0o700)


@contextmanager
def damaged_sqlite(path):
    """One page of the index is overwritten, and at the end put back."""
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as index:

        def locks_with_an_empty_log():
            index.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            index.execute("BEGIN IMMEDIATE")
            return not Path(f"{path}-wal").stat().st_size or index.rollback()

        def commit():
            index.execute("PRAGMA user_version = 0")  # any write makes the other connections drop their cached pages
            index.commit()

        (page,) = index.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [_TABLE]).fetchone()
        (size,) = index.execute("PRAGMA page_size").fetchone()
        wait_for(locks_with_an_empty_log)
        with _overwritten(path, size, page - 1):
            commit()
            yield
        commit()


@contextmanager
def damaged_postgresql(server):
    """The server comes back from a crash with a table's file overwritten, which at the end is put back."""
    with closing(psycopg.connect(server.url)) as database:
        database.execute(f"LOCK {_TABLE}")  # or the recovery would rebuild its pages from the log
        database.execute("CHECKPOINT")
        place = "SELECT current_setting('data_directory'), pg_relation_filepath(%s)"
        path = Path(*database.execute(place, [_TABLE]).fetchone())
        server.stop()
    with _overwritten(path, path.stat().st_size):
        server.start()
        yield


@contextmanager
def _overwritten(path, size, block=0):
    """By another process, since closing the file in this one would drop SQLite's locks."""

    def dd(*operands, data=None):
        command = ["dd", f"bs={size}", "count=1", "iflag=fullblock", *operands]
        return subprocess.run(command, input=data, user=path.stat().st_uid, capture_output=True, check=True).stdout

    write = f"of={path}", f"seek={block}", "conv=notrunc"
    sound = dd(f"if={path}", f"skip={block}")
    dd(*write, data=b"\xff" * size)
    try:
        yield
    finally:
        dd(*write, data=sound)
