"""Training on two cores: from nothing, on from Llama 3, and parity-aware."""

from audit.bpe.split import patterns
from audit.bpe.train import ties
from audit.core.errors import AuditError
from benchmarks.bench import Bench, markdown
from benchmarks.worker import ADDED_TOKENS, BALANCERS, VOCAB_SIZE

_BASELINE = ("tokenizers 0.23", "huggingface")
#: Each library with the tie rule that it follows.
_ENTRANTS = [
    _BASELINE,
    ("rustbpe", "rustbpe"),
    ("gigabpe", "huggingface"),
    *(("tokaudit", rule) for rule in ties.RULES),
]
_PARITY_MERGES = 8000
_PARITY_LANGUAGES = [
    *("eng_Latn", "pol_Latn", "fin_Latn", "rus_Cyrl", "arb_Arab"),
    *("hin_Deva", "tam_Taml", "amh_Ethi", "tha_Thai", "zho_Hans"),
]


def run(bench: Bench) -> str:
    common = {"work": "train", "cores": 2, "pattern": patterns.NAMED["gpt2"]}
    jobs = {
        (library, rule, corpus): common | {"library": library, "ties": rule, "corpus": str(path)}
        for corpus, path in bench.corpora.items()
        for library, rule in _ENTRANTS
    }
    results = bench.medians(jobs)
    rows = []
    for entrant in _ENTRANTS:
        row = list(entrant)
        for corpus in bench.corpora:
            seconds, base = (results[*e, corpus]["seconds"] for e in (entrant, _BASELINE))
            row += [f"{seconds:.2f} s", f"{base / seconds:.1f}×"]
        flores = results[*entrant, "FLORES"]
        rows.append([*row, f"{flores['megabytes']:,.0f} MB", f"{flores['load_seconds']:.2f} s"])
    head = ["Library", "Ties", "FLORES", "Speed-up", "Code", "Speed-up", "Peak, FLORES", "Loading"]
    return (
        f"Training {VOCAB_SIZE:,} tokens on two cores ({bench.sizes()}):\n\n"
        f"{markdown(head, rows, labels=2)}"
    )


def extend(bench: Bench) -> str:
    corpus = bench.corpora["FLORES"]
    common = {"library": "tokaudit", "cores": 2, "corpus": str(corpus)}
    fresh = {"work": "train", "pattern": patterns.NAMED["gpt2"], "ties": "first-seen"}
    jobs = {
        f"Train {VOCAB_SIZE:,} tokens from nothing": common | fresh,
        f"Add {ADDED_TOKENS:,} to Llama 3": common | {"work": "extend", "vocabulary": "llama3"},
    }
    results = bench.medians(jobs)
    base = next(iter(results.values()))["seconds"]
    rows = [
        [name, f"{own['seconds']:.2f} s", f"{own['seconds'] / base:.2f}×", *_costs(own)]
        for name, own in results.items()
    ]
    return (
        f"Continued BPE on two cores (FLORES {corpus.stat().st_size / 1e6:.1f} MB):\n\n"
        + markdown(["Job", "Time", "Ratio", "Peak", "Loading"], rows)
    )


def parity(bench: Bench) -> str:
    common = {"work": "parity", "cores": 2, "merges": _PARITY_MERGES} | {
        role: [str(bench.flores / split / f"{name}.{split}") for name in _PARITY_LANGUAGES]
        for role, split in (("texts", "dev"), ("steer", "devtest"))
    }
    results = bench.medians({library: common | {"library": library} for library in BALANCERS})
    if len({own["merges"] for own in results.values()}) > 1:
        raise AuditError("the trainers learned different merges, so their times do not compare.")
    base = results[_BASELINE[0]]["seconds"]
    rows = [
        [library, f"{own['seconds']:.2f} s", f"{base / own['seconds']:.1f}×", *_costs(own)]
        for library, own in results.items()
    ]
    return (
        f"{_PARITY_MERGES:,} parity-aware merges on two cores, the same from each library "
        f"({len(_PARITY_LANGUAGES)} languages of FLORES dev, steered by devtest):\n\n"
        + markdown(["Library", "Time", "Speed-up", "Peak", "Loading"], rows)
    )


def _costs(result: dict[str, float]) -> list[str]:
    return [f"{result['megabytes']:,.0f} MB", f"{result['load_seconds']:.2f} s"]
