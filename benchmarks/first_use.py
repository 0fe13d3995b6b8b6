"""Compiling the kernels with an empty cache, beside Numba's own way of doing it."""

from benchmarks.bench import Bench, markdown

_WORKS = {"Encoding, from Python": False, "An audit's encoding and training": True}


def run(bench: Bench) -> str:
    common = {"work": "compile", "library": "tokaudit", "cores": 2}
    jobs = {
        (name, plain): common | {"audits": audits, "plain": plain}
        for name, audits in _WORKS.items()
        for plain in (True, False)
    }
    found, rows = bench.medians(jobs), []
    for name in _WORKS:
        plain, ours = (found[name, is_plain]["seconds"] for is_plain in (True, False))
        rows.append([name, f"{plain:.1f} s", f"{ours:.1f} s"])
    return f"First use on a machine:\n\n{markdown(['Work', 'Numba as it is', 'tokaudit'], rows)}"
