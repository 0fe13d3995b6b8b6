"""Compiling the kernels with an empty cache."""

from benchmarks.bench import Bench, markdown

_WORKS = {"Encoding, from Python": False, "An audit's encoding and training": True}


def run(bench: Bench) -> str:
    common = {"work": "compile", "library": "tokaudit", "cores": 2}
    found = bench.medians({name: common | {"audits": audits} for name, audits in _WORKS.items()})
    rows = [[name, f"{found[name]['seconds']:.1f} s"] for name in _WORKS]
    return f"First use on a machine:\n\n{markdown(['Work', 'Time'], rows)}"
