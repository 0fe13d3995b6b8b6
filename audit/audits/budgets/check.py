"""Running a check: from a budget file to what held and what broke."""

from typing import Any

from audit.audits.budgets import baseline as regression
from audit.audits.budgets import budget, figures, limits
from audit.audits.run import run
from audit.core import files
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.corpora import Reading


def check(
    file: files.PathLike,
    baseline: files.PathLike | None,
    jobs: int | None,
    progress: Progress,
    **given: Any,
) -> list[limits.Outcome]:
    """`baseline` and the `given` settings override the file, and the file the baseline's corpus."""
    stated = budget.read(files.user_path(file), baseline)
    then, inherited, analyses = None, {}, set(stated.budgets.analyses)
    if stated.regression.run:
        then = figures.of_folder(stated.regression.run, bool(stated.budgets.need_baseline))
        of_corpus = ("corpus", *Reading.model_fields)
        inherited = {key: value for key, value in then.run.settings.items() if key in of_corpus}
        analyses.update(then.analyses)
    settings = inherited | stated.audit | {key: value for key, value in given.items() if value}
    if not settings.get("tokenizers"):
        raise AuditError(
            "there is no tokenizer to check.\nName one with -t, or under `tokenizers` in the file."
        )
    result = run(**settings, analyses=sorted(analyses), jobs=jobs, progress=progress)
    now = figures.of_report(result)
    found = list(limits.outcomes(stated.budgets, now, result))
    if then:
        found += regression.of_ids(stated, now, then)
        found += regression.of_figures(stated.regression, now, then)
    if not found:
        raise AuditError(
            f"{file} turns off all that its baseline could check, so nothing could fail.\n"
            "Set a budget, or make the baseline with more analyses."
        )
    return found
