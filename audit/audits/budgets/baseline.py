"""Whether a tokenizer has changed for the worse since an earlier audit."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from audit import adapters
from audit.analyses.ids import numbering
from audit.audits.budgets import ids, limits
from audit.audits.budgets.budget import BudgetFile, Regression
from audit.audits.budgets.figures import Cost, Measured, Token
from audit.audits.budgets.limits import Outcome, Verdict
from audit.audits.repeat import Repeat
from audit.core import files
from audit.core.display import listing, plural
from audit.core.errors import AuditError, choose

# A baseline's premiums have been through a CSV file.
_ROUNDING = 1e-9
_UNRECORDED = (
    "cannot be measured: the baseline did not record its ids, and its tokenizer has changed or "
    "cannot be had. Make the baseline again from that tokenizer, with ids among the --analyses"
)
_RECOVERED = " (read from the baseline's tokenizer itself; the analysis ids would record them)"


def of_ids(file: BudgetFile, now: Measured, then: Measured) -> Iterator[Outcome]:
    is_recorded = "ids" in then.analyses
    tests = {}
    for key, test in {"stable_ids": ids.stable, "keep_special_tokens": ids.kept_special}.items():
        asked = getattr(file.budgets, key)
        if asked is True or (asked is None and is_recorded):
            tests[key] = test
    if not tests:
        return
    for tokenizer, found in now.tokenizers.items():
        name = _counterpart(tokenizer, file.regression, then)
        earlier = then.tokenizers[name].tokens or _recovered(then, now, name, tokenizer)
        for key, test in tests.items():
            held, detail = test(found.tokens, earlier) if earlier else (False, _UNRECORDED)
            if earlier and not is_recorded:
                detail += _RECOVERED
            yield Outcome(tokenizer, key, held, detail)


def _recovered(then: Measured, now: Measured, old_name: str, new_name: str) -> dict[int, Token]:
    """The ids of a baseline that recorded none, if its tokenizer can be had as it was."""
    recorded = then.run.tokenizers[old_name]
    for audit, name in ((then, old_name), (now, new_name)):
        with suppress(AuditError):
            source = Repeat(audit.run, False).source(name, name, recorded.pattern, alone=False)
            # The checksum is of one file. What stands beside that on disk may have changed unseen.
            has_neighbours = source.format == "tiktoken" or source.folder is not None
            if has_neighbours and files.user_path(name).exists():
                continue
            if source.file_sha256 == recorded.sha256:
                listed = numbering(adapters.build(source).vocabulary)
                return {id: Token(kind, token) for id, kind, token in listed}
    return {}


def of_figures(regression: Regression, now: Measured, then: Measured) -> Iterator[Outcome]:
    """In each language that the baseline kept, the cost must not rise and no text may be lost.

    The digit policy must stay the same, and the number of unreachable tokens must not grow.
    """
    old, new = then.run.corpus, now.run.corpus
    # A baseline may be of the same text, read without its documents.
    is_same_text = old.checksum in (new.checksum, new.checksum_without_documents)
    if "fertility" in then.analyses and not (is_same_text and old.reference == new.reference):
        what = "reference language" if is_same_text else "text"
        raise AuditError(
            f"the baseline {regression.run} was measured on another {what}, so its figures do not "
            "compare.\nUse the same corpus and languages, or make a new baseline."
        )
    for tokenizer, found in now.tokenizers.items():
        earlier = then.tokenizers[_counterpart(tokenizer, regression, then)]
        verdicts: dict[str, Verdict] = {}
        if "fertility" in then.analyses:
            verdicts |= _fertility_change(found.languages, earlier.languages, regression.tolerance)
        if "digits" in then.analyses:
            verdicts["digit policy"] = limits.policy(found.policy, earlier.policy)
        if "glitch" in then.analyses:
            before = set(earlier.unreachable)
            newest_first = sorted(found.unreachable, key=before.__contains__)
            verdicts["unreachable tokens"] = limits.unreachable(
                newest_first, len(earlier.unreachable)
            )
        for what, verdict in verdicts.items():
            yield Outcome(tokenizer, f"baseline {what}", *verdict)


def _counterpart(tokenizer: str, regression: Regression, then: Measured) -> str:
    if regression.tokenizer is not None:
        choose("baseline tokenizer", regression.tokenizer, then.tokenizers)
        return regression.tokenizer
    if tokenizer in then.tokenizers:
        return tokenizer
    if len(then.tokenizers) == 1:
        return next(iter(then.tokenizers))
    raise AuditError(
        f"the baseline {regression.run} has no tokenizer {tokenizer}.\nUnder [baseline], set "
        f"tokenizer to the one to hold it against: {', '.join(then.tokenizers)}."
    )


def _fertility_change(
    now: Mapping[str, Cost], then: Mapping[str, Cost], tolerance: float
) -> dict[str, Verdict]:
    if absent := sorted(now.keys() - then.keys()):
        raise AuditError(
            f"the baseline's fertility.csv has no row for {listing(absent, ids.NAMED)}.\n"
            "Make the baseline again with `tokaudit audit`."
        )
    # A language that the baseline lost looked cheap there, and keeping it now is no regression.
    kept = [name for name in now if then[name].segments and not then[name].lossy]
    if not kept:
        return {"tokens": (False, "cannot be measured: the baseline keeps no language")}
    tokens = {name: (then[name].tokens, now[name].tokens) for name in kept}
    premiums = {n: (old, new) for n in kept if (old := then[n].premium) and (new := now[n].premium)}
    verdicts = {"tokens": _rise(tokens, tolerance)}
    if premiums:
        verdicts["premiums"] = _rise(premiums, tolerance)
    return verdicts | {"lossy languages": limits.lossless({name: now[name] for name in kept})}


def _rise(changes: Mapping[str, tuple[float, float]], tolerance: float) -> Verdict:
    rises = {name: new / old - 1 for name, (old, new) in changes.items() if old}
    over = sorted((n for n in rises if rises[n] > tolerance + _ROUNDING), key=lambda n: -rises[n])
    allowed = f"by more than {tolerance * 100:g}% " if tolerance else ""
    if not over:
        return True, f"no rise {allowed}in {plural(len(rises), 'language')}"
    worst = listing([f"{name} {rises[name]:+.2%}" for name in over], ids.NAMED)
    return False, f"rose {allowed}in {plural(len(over), 'language')}: {worst}"
