"""The kernels as they are loaded, cached and interrupted, each in a process of its own."""

import ast
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from audit.bpe import kernels, warming
from audit.bpe.split import scan
from audit.core.progress import QUIET
from tests.support import ROOT, tokenizer

BPE = ROOT / "audit/bpe"
KERNEL_SOURCES = sorted(path for pattern in kernels.SOURCES for path in BPE.glob(pattern))
# The kernel that compiles soonest, of those that inline code from other files.
HASH = """
from audit.bpe.split import scan
print(scan.Pieces.of([b"a piece"]).hashes()[0])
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


def run_a_kernel(install, before="", **variables):
    """The hash that it gives, and whether it was in the cache."""
    printed = python("-c", before + HASH, cwd=install, NUMBA_DEBUG_CACHE="1", **variables)
    return int(printed.splitlines()[-1]), "data loaded" in printed


def right_hash():
    return scan.Pieces.of([b"a piece"]).hashes()[0]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_nothing_private_is_imported_from_numba():
    users = [path for path in BPE.parent.rglob("*.py") if b"numba" in path.read_bytes()]
    names = {name for path in users for name in imported_modules(path)}
    assert "numba.extending" in names
    public = re.compile(r"numba(\.types|\.extending(\.[a-z]\w*)?)?")
    assert {
        name for name in names if name.startswith("numba") and not public.fullmatch(name)
    } == set()


def test_every_file_that_is_compiled_into_a_kernel_names_its_cache():
    imported = {name for path in KERNEL_SOURCES for name in imported_modules(path)}
    files = {ROOT / f"{name.replace('.', '/')}.py" for name in imported if "audit.bpe" in name}
    files |= {path for path in BPE.rglob("*.py") if "\n@kernel" in path.read_text("utf-8")}
    assert set(filter(Path.exists, files)) - set(KERNEL_SOURCES) == set()


def test_a_kernel_takes_arrays_of_another_kind_than_at_first():
    text, cuts = scan.Pieces.of([b"a piece"])
    assert (
        scan.Pieces(text, cuts).hashes()[0] == scan.Pieces(text, cuts.astype(np.int32)).hashes()[0]
    )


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
    assert run_a_kernel(install, HOME=str(install / "home")) == (right_hash(), False)
    assert not list(install.rglob("*.nbi"))


@pytest.mark.slow
def test_kernels_run_on_a_full_disk(install):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert run_a_kernel(install, full, PYTHONDONTWRITEBYTECODE="1") == (right_hash(), False)
    assert not list(install.rglob("*.nbc"))


@pytest.mark.slow
def test_the_cache_is_used_unless_it_is_damaged_or_an_inlined_file_has_changed(install):
    compiled, loaded = (right_hash(), False), (right_hash(), True)
    assert run_a_kernel(install) == compiled
    for suffix in ("nbi", "nbc"):
        (path,) = install.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:100])
        assert [run_a_kernel(install), run_a_kernel(install)] == [compiled, loaded]
    inlined = install / "audit/bpe/kernels/machine.py"
    inlined.write_text(inlined.read_text().replace("builder.xor", "builder.and_"))
    assert run_a_kernel(install)[0] != right_hash()


@pytest.mark.slow
def test_an_audit_compiles_ahead_only_what_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    assert warming.uncompiled_parts(trains=True) == ["split", "encode", "train"]
    monkeypatch.delitem(warming._PARTS, "encode")  # it takes the longest
    with warming.ahead(2, False, QUIET) as wait:
        wait()
    assert warming.uncompiled_parts(trains=True) == ["train"]
    code = "import audit.bpe.warming; audit.bpe.warming._split()"
    assert "data loaded" in python(
        "-c", code, NUMBA_CACHE_DIR=str(tmp_path / "numba"), NUMBA_DEBUG_CACHE="1"
    )


def test_a_part_is_marked_once_it_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "_cache_folder", lambda: tmp_path)
    for part in warming.uncompiled_parts(trains=True):
        warming.compile_part(part)
    assert warming.uncompiled_parts(trains=True) == []
    monkeypatch.setattr(kernels, "digest_of_sources", lambda: "edited")
    assert warming.uncompiled_parts(trains=False) == ["split", "encode"]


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
