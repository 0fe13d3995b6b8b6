"""The kernels as they are loaded, cached and interrupted, each in a process of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from audit.bpe.split import scan
from tests.support import ROOT, tokenizer

SCAN = """
from audit.bpe import patterns, scan
from audit.bpe.kernels import scanner
print(scan.count_pieces(patterns.NAMED["gpt2"], ["a b"])[0], len(scanner.scan.stats.cache_hits))
"""
# The kernel that compiles soonest, of those that inline code from other files.
HASH = """
from audit.bpe import scan
from audit.bpe.kernels import table
print(scan.Pieces.of([b"a piece"]).hashes()[0], len(table.hash_pieces.stats.cache_hits))
"""


def python(*arguments, cwd=ROOT, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_CACHE"))}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=inherited | variables, capture_output=True
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode().strip()


@pytest.fixture
def install(tmp_path):
    """A copy of the package, which a process started in this folder imports."""
    shutil.copytree(ROOT / "audit", tmp_path / "audit", ignore=shutil.ignore_patterns("__pyc*"))
    return tmp_path


def test_kernels_stay_inside_their_arrays():
    assert python("-m", "tests.bpe.uncompiled", "bounds", NUMBA_DISABLE_JIT="1") == ""


@pytest.mark.slow
def test_ten_times_the_input_is_about_ten_times_the_work():
    ratios = json.loads(python("-m", "tests.bpe.uncompiled", "growth", NUMBA_DISABLE_JIT="1"))
    assert len(ratios) == 10
    assert {case: ratio for case, ratio in ratios.items() if not 5 < ratio < 20} == {}


def test_a_short_text_is_encoded_without_numba():
    tokenizer("r50k_base")
    code = "print(audit.load('r50k_base', engine='own').encode('hello'), 'numba' in sys.modules)"
    assert python("-c", f"import sys, audit; {code}") == "[31373] False"


@pytest.mark.slow
def test_kernels_run_where_nothing_can_be_written(install):
    # A file in the place of each folder stops even a user who may write anywhere.
    (install / "audit/bpe/kernels/__pycache__").touch()
    (install / "home").touch()
    assert python("-c", SCAN, cwd=install, HOME=str(install / "home")) == "2 0"
    assert not list(install.rglob("*.nbi"))


@pytest.mark.slow
def test_the_cache_is_used_unless_it_is_damaged_or_any_kernel_has_changed(install):
    compiled, loaded = (f"{scan.Pieces.of([b'a piece']).hashes()[0]} {hits}" for hits in (0, 1))
    assert [python("-c", HASH, cwd=install) for _ in range(2)] == [compiled, loaded]
    for suffix in ("nbi", "nbc"):
        for path in install.rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:100])
        assert [python("-c", HASH, cwd=install) for _ in range(2)] == [compiled, loaded]
    with (install / "audit/bpe/kernels/pointers.py").open("a") as inlined:
        inlined.write("# changed\n")
    assert python("-c", HASH, cwd=install) == compiled


@pytest.mark.slow
def test_an_audit_compiles_ahead_only_what_is_not_cached(install):
    code = """
from audit.bpe import warming
from audit.core.progress import QUIET
print(len(warming._lacking(trains=True)), len(warming._lacking(trains=False)))
with warming.ahead(2, False, QUIET) as wait:
    wait()
print(warming._lacking(trains=True))
"""
    assert python("-c", code, cwd=install).splitlines() == ["3 2", "['learn.learn']"]
    assert python("-c", SCAN, cwd=install) == "2 1"


def test_ctrl_c_ends_a_training_that_would_never_end():
    code = """
import itertools, audit
def texts():
    yield from ["some words"] * 200_000
    print(flush=True)
    yield from itertools.repeat("more words")
audit.train(texts(), merges=1, jobs=2)
"""
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
