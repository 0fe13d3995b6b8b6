"""Whole audits, timed as commands: start-up, workers and the report included."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

import audit
from audit.core import files
from audit.core.errors import AuditError
from benchmarks.bench import Bench, Figures, markdown

_OPENAI = ("r50k_base", "cl100k_base", "o200k_base")
# A fixed workload, so that times stay comparable when the default audit grows.
_EIGHT = (*_OPENAI, "llama3", "llama4", "tekken")
_EIGHT += ("FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased")
_NINE = "fertility,normalization,digits,glitch,vocabulary,story,ties,experiments,parity"
_SIZES_MB, _SOURCE_MB = (40, 400), 100


def _command(
    bench: Bench, *arguments: object, stop_after: float = 0, keep: bool = False
) -> Figures:
    """The `seconds` of a command, and the peak `megabytes` of all its processes together.

    Cached results are deleted first, unless it is to `keep` those of the last command. With
    `stop_after`, the command gets Ctrl-C then, and the seconds are those that it takes to end.
    """
    cache = bench.scratch / "cache"
    if not keep:
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir()
        for name in ("downloads", "unpacked"):
            (files.cache_folder() / name).mkdir(parents=True, exist_ok=True)
            (cache / name).symlink_to(files.cache_folder() / name)
    if stop_after:  # a shell's background job ignores Ctrl-C, and the command would inherit that
        signal.signal(signal.SIGINT, signal.default_int_handler)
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
    return {"seconds": seconds, "megabytes": peak / 1e6}


def _bare(*arguments: object) -> Figures:
    command = [sys.executable, "-m", "benchmarks.bare", *map(str, arguments)]
    return {"seconds": float(subprocess.check_output(command))}


def _audit(bench: Bench, *arguments: object, **options: Any) -> Callable[..., Figures]:
    output = ["-o", bench.scratch / "report"]
    return partial(_command, bench, "audit", "audit", *arguments, *output, **options)


def _named(tokenizers: Iterable[str]) -> list[str]:
    return [part for name in tokenizers for part in ("-t", name)]


def against_tiktoken(bench: Bench) -> str:
    fertility = [*_named(_OPENAI), "-c", bench.flores, "--analyses", "fertility", "--jobs", 2]
    eight = [*_named(_EIGHT), "--analyses", _NINE, "--jobs", 2]
    fresh, again = _audit(bench, *eight), _audit(bench, *eight, keep=True)
    loop = {"L": partial(_bare, "line", bench.flores / "devtest", *_OPENAI)}
    works = loop | {"Fertility and its report, on the job of L": _audit(bench, *fertility)}
    found = bench.medians(works)
    found |= bench.medians({"Eight tokenizers and nine analyses": fresh})
    found |= bench.medians({"The same again, with its counts cached": again})
    found |= bench.medians({"The default audit": _audit(bench, "--jobs", 2)})
    yardstick = found.pop("L")["seconds"]
    rows = [[n, f"{f['seconds']:.1f} s", f"{f['megabytes']:,.0f} MB"] for n, f in found.items()]
    table = markdown(["Work", "Time", "Peak memory"], rows)
    return f"Audits on two cores. L is {yardstick:.1f} s.\n\n{table}"


def count(bench: Bench) -> str:
    folder, size = bench.scratch / "source", 0
    folder.mkdir()
    for number, content in enumerate(itertools.cycle(bench.code)):
        size += (folder / f"{number}.py").write_bytes(content)
        if size >= _SOURCE_MB * 10**6:
            break
    command = ["audit", "count", folder, "-t", "o200k_base", "--jobs", 2]
    works = {"loop": partial(_bare, "file", folder, "o200k_base")}
    found = bench.medians(works | {"count": partial(_command, bench, *command)})
    loop, ours = (figures["seconds"] for figures in found.values())
    return (
        f"On {number + 1:,} source files under o200k_base, `count` takes {ours:.1f} s on two cores "
        f"and a bare tiktoken loop {loop:.1f} s."
    )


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
    commands = {
        case: _audit(bench, *common, "-c", paths[case[0]], "--jobs", case[1]) for case in cases
    }
    found = [(own["seconds"], own["megabytes"]) for own in bench.medians(commands).values()]
    rows = [
        [f"{size} MB", str(jobs), f"{seconds:.1f} s", f"{peak:,.0f} MB"]
        for (size, jobs), (seconds, peak) in zip(cases, found, strict=True)
    ]
    (small_time, small_peak), (large_time, large_peak), (one_job_time, _) = found
    stopping = commands[large, 2](stop_after=large_time / 5)["seconds"]
    return (
        f"Fertility and glitch under o200k_base:\n\n"
        f"{markdown(['Text', 'Jobs', 'Time', 'Peak memory'], rows)}\n\n"
        f"Ten times the text takes {large_time / small_time:.1f}× the time and "
        f"{large_peak / small_peak:.2f}× the memory. Two jobs are {one_job_time / large_time:.2f}× "
        f"as fast as one. Ctrl-C ends the run in {stopping:.1f} s."
    )


def lint(bench: Bench) -> str:
    audit.load("llama3").save(folder := bench.scratch / "llama3", "transformers")
    works = {name: partial(_command, bench, "audit", name, folder) for name in ("lint", "verify")}
    linting, verifying = (figures["seconds"] for figures in bench.medians(works).values())
    return (
        f"On Llama 3 as a folder, `lint` takes {linting:.1f} s and `verify` {verifying:.1f} s: "
        f"{linting / verifying:.2f}×."
    )
