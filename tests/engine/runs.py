"""Comparing whole runs, and watching one as it goes."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from audit.core import files


def fresh_cache(folder):
    """A cache with the tests' downloads and no results."""
    folder.mkdir()
    (folder / "downloads").symlink_to(files.cache_folder() / "downloads")
    return folder


def csvs(folder):
    found = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    assert "fertility.csv" in found
    return found


def texts(result):
    return {name: frame.to_csv() for name, frame in result.tables.items()}


def entries(cache):
    return sorted(path for path in cache.glob("results/*/*") if not path.name.startswith("."))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def started(module, *arguments, cache):
    """A process of ours, which is ended with its children when the block is left."""
    process = subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | {"TOKAUDIT_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE if module == "audit" else subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [*children(process), process]:
                member.kill()
        process.communicate()


def children(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))
