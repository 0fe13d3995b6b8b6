"""Whole audits, timed as commands: start-up, workers and the report included."""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import audit
from audit.core import files
from audit.core.errors import AuditError
from benchmarks.bench import Bench, markdown

_OPENAI = ("r50k_base", "cl100k_base", "o200k_base")
_SIZES_MB = (40, 400)


def _command(bench: Bench, *arguments: object, stop_after: float = 0) -> tuple[float, float]:
    """Seconds, and the peak MB of all its processes together, with no cached results.

    With `stop_after`, the command gets Ctrl-C then, and the seconds are those that it takes to end.
    """
    cache = Path(tempfile.mkdtemp(dir=bench.scratch))
    for name in ("downloads", "unpacked"):
        (files.cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(files.cache_folder() / name)
    with (cache / "log").open("w") as log:
        start, peak, stopped = time.perf_counter(), 0, False
        process = psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            env=os.environ | {"TOKAUDIT_CACHE": str(cache)},
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if stop_after and not stopped and time.perf_counter() - start > stop_after:
                process.send_signal(signal.SIGINT)
                start, stopped = time.perf_counter(), True
            time.sleep(0.1)
        seconds = time.perf_counter() - start
    if process.returncode and not stopped:
        raise AuditError(f"{arguments} failed:\n{(cache / 'log').read_text()}")
    shutil.rmtree(cache)
    print(f"{' '.join(map(str, arguments))}: {seconds:.1f} s", file=sys.stderr)
    return seconds, peak / 1e6


def _medians(bench: Bench, commands: list[list[object]]) -> list[list[float]]:
    """Each command's median seconds and MB. They take turns."""
    runs = [[_command(bench, *command) for command in commands] for _ in range(bench.runs)]
    return [
        [statistics.median(figures) for figures in zip(*own, strict=True)]
        for own in zip(*runs, strict=True)
    ]


def _audit(bench: Bench, *arguments: object) -> list[object]:
    return ["audit", "audit", *arguments, "-o", bench.scratch / "report"]


def fertility(bench: Bench) -> str:
    named = [part for name in _OPENAI for part in ("-t", name)]
    study = [*named, "-c", bench.flores, "--analyses", "fertility", "--jobs", 2]
    commands = {
        "A bare tiktoken loop, one core": ["benchmarks.bare", bench.flores / "devtest", *_OPENAI],
        "Fertility and its report, two cores": _audit(bench, *study),
        "The same with `--engine own`": _audit(bench, *study, "--engine", "own"),
    }
    found = _medians(bench, list(commands.values()))
    rows = [
        [name, f"{seconds:.1f} s", f"{seconds / found[0][0]:.2f}×", f"{peak:,.0f} MB"]
        for name, (seconds, peak) in zip(commands, found, strict=True)
    ]
    table = markdown(["Work", "Time", "Over the loop", "Peak memory"], rows)
    return f"{', '.join(_OPENAI)} on all of FLORES devtest:\n\n{table}"


def _text(bench: Bench, megabytes: int) -> Path:
    """FLORES over and over. Each line is numbered, so that no shard repeats another."""
    path, lines = (
        bench.scratch / f"{megabytes}.txt",
        bench.corpora["FLORES"].read_bytes().split(b"\n"),
    )
    with path.open("wb") as file:
        number = 0
        while file.tell() < megabytes * 10**6:
            file.write(b"%d %b\n" % (number, lines[number % len(lines)]))
            number += 1
    return path


def scale(bench: Bench) -> str:
    paths = {size: _text(bench, size) for size in _SIZES_MB}
    small, large = _SIZES_MB
    cases = [(small, 2), (large, 2), (large, 1)]
    common = ["-t", "o200k_base", "--analyses", "fertility,glitch"]
    commands = [_audit(bench, *common, "-c", paths[size], "--jobs", jobs) for size, jobs in cases]
    found = _medians(bench, commands)
    rows = [
        [f"{size} MB", str(jobs), f"{seconds:.1f} s", f"{peak:,.0f} MB"]
        for (size, jobs), (seconds, peak) in zip(cases, found, strict=True)
    ]
    (small_time, small_peak), (large_time, large_peak), (one_job_time, _) = found
    stopping, _ = _command(bench, *commands[1], stop_after=large_time / 5)
    return (
        f"Fertility and glitch under o200k_base:\n\n"
        f"{markdown(['Text', 'Jobs', 'Time', 'Peak memory'], rows)}\n\n"
        f"Ten times the text takes {large_time / small_time:.1f}× the time and "
        f"{large_peak / small_peak:.2f}× the memory. Two jobs are {one_job_time / large_time:.2f}× "
        f"as fast as one. Ctrl-C ends the run in {stopping:.1f} s."
    )


def lint(bench: Bench) -> str:
    audit.load("llama3").save(folder := bench.scratch / "llama3", "transformers")
    (linting, _), (verifying, _) = _medians(
        bench, [["audit", c, folder] for c in ("lint", "verify")]
    )
    return (
        f"On Llama 3 as a folder, `lint` takes {linting:.1f} s and `verify` {verifying:.1f} s: "
        f"{linting / verifying:.2f}×."
    )


def default(bench: Bench) -> str:
    ((seconds, peak),) = _medians(bench, [_audit(bench, "--jobs", 2)])
    return f"The default audit on two cores: {seconds:.0f} s, {peak:,.0f} MB."
