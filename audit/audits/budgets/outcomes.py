"""Whether each budget held, and each figure of an earlier audit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from audit.audits.budgets import figures, ids
from audit.audits.budgets.budget import BudgetFile, Budgets, Regression
from audit.audits.budgets.figures import Cost, Finding, Measured
from audit.core.display import plural
from audit.core.errors import AuditError, choose
from audit.corpora import languages as names
from audit.corpora.options import Reading

_NAMED = 5
# A baseline's premiums have been through a CSV file.
_ROUNDING = 1e-9
_UNRECORDED = (
    "cannot be measured: the baseline did not record its ids, and its tokenizer has changed or "
    "cannot be had. Make the baseline again from that tokenizer, with ids among the --analyses"
)
_RECOVERED = " (read from the baseline's tokenizer itself; the analysis ids would record them)"


class Outcome(NamedTuple):
    """One limit, for one tokenizer. What cannot be measured has not `held`."""

    tokenizer: str
    budget: str
    held: bool
    detail: str


def audit_settings(file: BudgetFile, baseline: Measured | None, **given: Any) -> dict[str, Any]:
    """The keywords of the audit to check. The corpus is the baseline's unless one is stated."""
    earlier = baseline.run["settings"] if baseline else {}
    inherited = {key: earlier[key] for key in ("corpus", *Reading.model_fields) if key in earlier}
    chosen = inherited | file.audit | {key: value for key, value in given.items() if value}
    if not chosen.get("tokenizers"):
        raise AuditError(
            "there is no tokenizer to check.\nName one with -t, or under `tokenizers` in the file."
        )
    wanted = {*file.budgets.analyses, *(baseline.analyses if baseline else ())}
    return chosen | {"analyses": [name for name in figures.ANALYSES if name in wanted]}


def against_budgets(budgets: Budgets, now: Measured) -> Iterator[Outcome]:
    for tokenizer, found in now.tokenizers.items():
        known = {name: now.languages[name] for name in found.languages}
        for query, limit in budgets.max_premium.items():
            for name in names.find(query, known, now.run["corpus"]["title"]):
                verdict = _premium(found.languages[name], limit)
                yield Outcome(tokenizer, f"max_premium of {name}", *verdict)
        if budgets.no_lossy_language:
            yield Outcome(tokenizer, "no_lossy_language", *_lossless(found.languages))
        if budgets.digit_policy is not None:
            yield Outcome(tokenizer, "digit_policy", *_policy(found.policy, budgets.digit_policy))
        if budgets.max_unreachable_tokens is not None:
            verdict = _unreachable(found.unreachable, budgets.max_unreachable_tokens)
            yield Outcome(tokenizer, "max_unreachable_tokens", *verdict)
        for level, most in budgets.max_lint_findings.items():
            at_level = [finding for finding in found.findings if finding.level == level]
            verdict = _findings(at_level, budgets.allow_lint, most)
            yield Outcome(tokenizer, f"max_lint_findings of level {level}", *verdict)
        if isinstance(named := budgets.keep_special_tokens, list) and named:
            yield Outcome(tokenizer, "keep_special_tokens", *ids.named_special(found.tokens, named))


def against_ids(
    file: BudgetFile, now: Measured, then: Measured, recover: Callable[[str, str], ids.Numbering]
) -> Iterator[Outcome]:
    """`recover` finds the ids that a baseline did not record, by a tokenizer's old and new name."""
    tests = {"stable_ids": ids.stable, "keep_special_tokens": ids.kept_special}
    by_default = [key for key in tests if getattr(file.budgets, key) is None]
    chosen = [*file.budgets.need_baseline, *(by_default if "ids" in then.analyses else ())]
    if not chosen:
        return
    for tokenizer, found in now.tokenizers.items():
        name = _counterpart(tokenizer, file.regression, then)
        earlier = then.tokenizers[name].tokens or recover(name, tokenizer)
        for key in filter(chosen.__contains__, tests):
            held, detail = tests[key](found.tokens, earlier) if earlier else (False, _UNRECORDED)
            if earlier and "ids" not in then.analyses:
                detail += _RECOVERED
            yield Outcome(tokenizer, key, held, detail)


def against_baseline(regression: Regression, now: Measured, then: Measured) -> Iterator[Outcome]:
    if "fertility" in then.analyses:
        for key, what in (("checksum", "text"), ("reference", "reference language")):
            # A baseline may be of the same text, read without its documents.
            same = [now.run["corpus"].get(name, "") for name in (key, f"{key}_without_documents")]
            if then.run["corpus"].get(key) not in same:
                raise AuditError(
                    f"the baseline {regression.run} was measured on another {what}, so its figures "
                    "do not compare.\nUse the same corpus and languages, or make a new baseline."
                )
    for tokenizer, found in now.tokenizers.items():
        earlier = then.tokenizers[_counterpart(tokenizer, regression, then)]
        verdicts: dict[str, tuple[bool, str]] = {}
        if "fertility" in then.analyses:
            verdicts |= _fertility_change(found.languages, earlier.languages, regression.tolerance)
        if "digits" in then.analyses:
            verdicts["digit policy"] = _policy(found.policy, earlier.policy)
        if "glitch" in then.analyses:
            before = set(earlier.unreachable)
            newest_first = sorted(found.unreachable, key=before.__contains__)
            verdicts["unreachable tokens"] = _unreachable(newest_first, len(earlier.unreachable))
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


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more


def _premium(cost: Cost, limit: float) -> tuple[bool, str]:
    if cost.premium is None:
        return False, f"cannot be measured ({cost.reason})"
    if cost.lossy:
        return False, f"cannot be measured: {cost.premium:.3f} leaves out text that it loses"
    return cost.premium <= limit, f"{cost.premium:.3f}, and the limit is {limit:g}"


def _lossless(costs: Mapping[str, Cost]) -> tuple[bool, str]:
    if lossy := [name for name, cost in costs.items() if cost.lossy]:
        return False, f"it loses text in {plural(len(lossy), 'language')}: {_some(lossy)}"
    if empty := [name for name, cost in costs.items() if not cost.segments]:
        return False, f"cannot be measured for {_some(empty)}, with no segments"
    return True, f"no loss in {plural(len(costs), 'language')}"


def _policy(found: str | None, wanted: str | None) -> tuple[bool, str]:
    if found is None or wanted is None:
        return False, f"cannot be measured: {'the baseline' if found else 'it'} loses digits"
    return found == wanted, found if found == wanted else f"{found}, not {wanted}"


def _unreachable(tokens: Sequence[str], limit: int) -> tuple[bool, str]:
    detail = f"{len(tokens):,}, and the limit is {limit:,}"
    if len(tokens) <= limit:
        return True, detail
    return False, detail + ": " + _some([f'"{token}"' for token in tokens])


def _findings(findings: Sequence[Finding], allowed: Sequence[str], limit: int) -> tuple[bool, str]:
    counted = [finding for finding in findings if finding.code not in allowed]
    excused = len(findings) - len(counted)
    detail = f"{len(counted):,}{f' ({excused:,} more allowed)' * (excused > 0)}"
    detail += f", and the limit is {limit:,}"
    if len(counted) <= limit:
        return True, detail
    return False, f"{detail}: " + " ".join(f"[{f.code}] {f.message}" for f in counted)


def _fertility_change(
    now: Mapping[str, Cost], then: Mapping[str, Cost], tolerance: float
) -> dict[str, tuple[bool, str]]:
    if absent := sorted(now.keys() - then.keys()):
        raise AuditError(
            f"the baseline's fertility.csv has no row for {_some(absent)}.\n"
            "Make the baseline again with `tokaudit audit`."
        )
    # A language that the baseline lost looked cheap there, and keeping it now is no regression.
    kept = [name for name in now if then[name].segments and not then[name].lossy]
    if not kept:
        return {"tokens": (False, "cannot be measured: the baseline keeps no language")}
    tokens = {name: (then[name].tokens, now[name].tokens) for name in kept}
    premiums = {n: (old, new) for n in kept if (old := then[n].premium) and (new := now[n].premium)}
    return {
        "tokens": _rise(tokens, tolerance),
        **({"premiums": _rise(premiums, tolerance)} if premiums else {}),
        "lossy languages": _lossless({name: now[name] for name in kept}),
    }


def _rise(changes: Mapping[str, tuple[float, float]], tolerance: float) -> tuple[bool, str]:
    rises = {name: new / old - 1 for name, (old, new) in changes.items() if old}
    over = sorted((n for n in rises if rises[n] > tolerance + _ROUNDING), key=lambda n: -rises[n])
    allowed = f"by more than {tolerance * 100:g}% " * (tolerance > 0)
    if not over:
        return True, f"no rise {allowed}in {plural(len(rises), 'language')}"
    worst = _some([f"{name} {rises[name]:+.2%}" for name in over])
    return False, f"rose {allowed}in {plural(len(over), 'language')}: {worst}"
