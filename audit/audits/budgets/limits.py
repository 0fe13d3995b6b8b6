"""Whether a tokenizer keeps each limit of `[budgets]` that needs no baseline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from audit.audits.budgets import ids
from audit.audits.budgets.budget import Budgets
from audit.audits.budgets.figures import Cost, Finding, Measured
from audit.core.display import listing, plural
from audit.corpora import languages
from audit.report.report import Report

#: Whether a limit held, and the figures that say so.
Verdict = tuple[bool, str]


class Outcome(NamedTuple):
    """One limit, for one tokenizer. What cannot be measured has not `held`."""

    tokenizer: str
    budget: str
    held: bool
    detail: str


def outcomes(budgets: Budgets, now: Measured, report: Report) -> Iterator[Outcome]:
    for tokenizer, found in now.tokenizers.items():
        known = {name: report.languages[name] for name in found.languages}
        for query, limit in budgets.max_premium.items():
            for name in languages.find(query, known, report.run["corpus"]["title"]):
                verdict = _premium(found.languages[name], limit)
                yield Outcome(tokenizer, f"max_premium of {name}", *verdict)
        if budgets.no_lossy_language:
            yield Outcome(tokenizer, "no_lossy_language", *lossless(found.languages))
        if budgets.digit_policy is not None:
            yield Outcome(tokenizer, "digit_policy", *policy(found.policy, budgets.digit_policy))
        if budgets.max_unreachable_tokens is not None:
            verdict = unreachable(found.unreachable, budgets.max_unreachable_tokens)
            yield Outcome(tokenizer, "max_unreachable_tokens", *verdict)
        for level, most in budgets.max_lint_findings.items():
            at_level = [finding for finding in found.findings if finding.level == level]
            verdict = _findings(at_level, budgets.allow_lint, most)
            yield Outcome(tokenizer, f"max_lint_findings of level {level}", *verdict)
        if isinstance(named := budgets.keep_special_tokens, list) and named:
            yield Outcome(tokenizer, "keep_special_tokens", *ids.named_special(found.tokens, named))


def _premium(cost: Cost, limit: float) -> Verdict:
    if cost.premium is None:
        return False, f"cannot be measured ({cost.reason})"
    if cost.lossy:
        return False, f"cannot be measured: {cost.premium:.3f} leaves out text that it loses"
    return cost.premium <= limit, f"{cost.premium:.3f}, and the limit is {limit:g}"


def lossless(costs: Mapping[str, Cost]) -> Verdict:
    if lossy := [name for name, cost in costs.items() if cost.lossy]:
        named = listing(lossy, ids.NAMED)
        return False, f"it loses text in {plural(len(lossy), 'language')}: {named}"
    if empty := [name for name, cost in costs.items() if not cost.segments]:
        return False, f"cannot be measured for {listing(empty, ids.NAMED)}, with no segments"
    return True, f"no loss in {plural(len(costs), 'language')}"


def policy(found: str | None, wanted: str | None) -> Verdict:
    if found is None or wanted is None:
        return False, f"cannot be measured: {'the baseline' if found else 'it'} loses digits"
    return found == wanted, found if found == wanted else f"{found}, not {wanted}"


def unreachable(tokens: Sequence[str], limit: int) -> Verdict:
    detail = f"{len(tokens):,}, and the limit is {limit:,}"
    if len(tokens) <= limit:
        return True, detail
    return False, detail + ": " + listing([f'"{token}"' for token in tokens], ids.NAMED)


def _findings(findings: list[Finding], allowed: Sequence[str], limit: int) -> Verdict:
    counted = [finding for finding in findings if finding.code not in allowed]
    excused = f" ({len(findings) - len(counted):,} more allowed)" if counted != findings else ""
    detail = f"{len(counted):,}{excused}, and the limit is {limit:,}"
    if len(counted) <= limit:
        return True, detail
    return False, f"{detail}: " + " ".join(f"[{f.code}] {f.message}" for f in counted)
