"""What benchmarks share: the corpora, the peers' environments, fresh processes and tables."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from audit.catalog import entries, store
from audit.core.errors import AuditError

K = TypeVar("K", bound=Hashable)
#: The arguments of `worker.main`.
Job = dict[str, Any]
#: What one run measured. It has `seconds`.
Figures = dict[str, Any]
#: A job is not run again once its runs have taken this long.
ENOUGH_SECONDS = 40

ROOT = Path(__file__).parent.parent
# Two environments, since the peers include two versions of tokenizers.
_PEERS = {
    ".venv-bench": {
        "tiktoken": "tiktoken==0.14.0",
        "gigatoken": "gigatoken==0.10.0",
        "tokenizers 0.23": "tokenizers==0.23.3",
        "rustbpe": "rustbpe==0.1.0",
        "gigabpe": "gigabpe==0.1.0",
    },
    ".venv-bench-1": {"tokenizers 1.0": "tokenizers==1.0.0"},
}


@dataclass
class Bench:
    """One run of the command."""

    runs: int
    #: For files that are removed at the end.
    scratch: Path
    flores_option: Path | None = None

    @cached_property
    def flores(self) -> Path:
        """The `flores200_dataset` folder."""
        folder = self.flores_option or ROOT.parent / "shared" / "data" / "flores200_dataset"
        if (folder / "devtest").is_dir():
            return folder
        if self.flores_option:
            raise AuditError(f"{folder} has no devtest folder.\nGive FLORES-200 as it unpacks.")
        return store.corpus_folder(entries.corpora()["flores200"])

    @cached_property
    def code(self) -> list[bytes]:
        """The source files of Python's standard library."""
        paths, files = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")), []
        for path in (path for path in paths if "site-packages" not in path.parts):
            with suppress(UnicodeDecodeError):  # a few tests of other encodings
                files.append(path.read_bytes().decode().encode())
        return files

    @cached_property
    def corpora(self) -> dict[str, Path]:
        """Each corpus as one UTF-8 file."""
        flores = map(Path.read_bytes, sorted((self.flores / "devtest").iterdir()))
        sources = {"FLORES": flores, "code": self.code}
        for name, files in sources.items():
            (self.scratch / name).write_bytes(b"".join(files))
        return {name: self.scratch / name for name in sources}

    def sizes(self) -> str:
        sizes = (
            f"{name} {path.stat().st_size / 1e6:.1f} MB" for name, path in self.corpora.items()
        )
        return ", ".join(sizes)

    def medians(self, jobs: Mapping[K, Job | Callable[[], Figures]]) -> dict[K, Figures]:
        """Each job's median figures. Jobs take turns, so a slow minute falls on all alike."""
        results: dict[K, list[Figures]] = {key: [] for key in jobs}
        for run in range(1, self.runs + 1):
            for key, job in jobs.items():
                if sum(result["seconds"] for result in results[key]) < ENOUGH_SECONDS:
                    results[key].append(result := job() if callable(job) else measure(job))
                    print(f"run {run}: {key}: {result['seconds']:.2f} s", file=sys.stderr)
        return {
            key: {
                name: statistics.median(r[name] for r in runs) if type(value) is float else value
                for name, value in runs[0].items()
            }
            for key, runs in results.items()
        }


@cache
def _python(library: str) -> str:
    """The interpreter that has a library. A peer is installed when first needed."""
    name = next((name for name, peers in _PEERS.items() if library in peers), None)
    if name is None:
        return sys.executable
    folder, wanted = ROOT / name, ["numpy", *_PEERS[name].values()]
    python, installed = str(folder / "bin" / "python"), folder / ".installed"
    if not installed.is_file() or installed.read_text().split() != wanted:
        print(f"Installing {' '.join(wanted)} into {name}", file=sys.stderr)
        _run([sys.executable, "-m", "venv", str(folder)])
        _run([python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", *wanted])
        installed.write_text(" ".join(wanted))
    return python


def _run(command: Sequence[str], **variables: str) -> str:
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise AuditError(f"{' '.join(command)} failed:\n{done.stderr.strip()}")
    return done.stdout


def measure(job: Job) -> Figures:
    """Run one job in a fresh process."""
    command = [_python(job["library"]), "-m", "benchmarks.worker", json.dumps(job)]
    output = _run(command, RAYON_NUM_THREADS=str(job["cores"]))
    return dict(json.loads(output.splitlines()[-1]))


def machine() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {system}"


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """A table whose first `labels` columns are text, and the others figures."""
    rule = ["---"] * labels + ["---:"] * (len(head) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])
