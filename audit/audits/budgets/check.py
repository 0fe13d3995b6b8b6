"""Running a check: from a budget file to what held and what broke."""

from contextlib import suppress
from functools import partial
from typing import Any

from audit import adapters
from audit.analyses.ids import numbering
from audit.audits import settings
from audit.audits.budgets import figures, outcomes
from audit.audits.budgets.budget import BudgetFile, Budgets, Regression
from audit.audits.budgets.figures import Measured, Token
from audit.audits.repeat import Repeat
from audit.audits.run import run
from audit.core import files
from audit.core.errors import AuditError, choose
from audit.core.progress import Progress
from audit.linting.findings import CODES


def check(
    file: files.PathLike,
    baseline: files.PathLike | None,
    jobs: int | None,
    progress: Progress,
    **given: Any,
) -> list[outcomes.Outcome]:
    """`baseline` and the `given` settings take the place of the file's own."""
    stated, earlier = _read(file, baseline), None
    if folder := stated.regression.run:
        for_ids = bool(stated.budgets.need_baseline)
        earlier = figures.of_folder(files.user_path(folder), settings.read_run(folder), for_ids)
    chosen = outcomes.audit_settings(stated, earlier, **given)
    now = figures.of_report(run(**chosen, jobs=jobs, progress=progress))
    found = list(outcomes.against_budgets(stated.budgets, now))
    if earlier:
        found += outcomes.against_ids(stated, now, earlier, partial(_recovered, earlier, now))
        found += outcomes.against_baseline(stated.regression, now, earlier)
    if not found:
        raise AuditError(
            f"{file} turns off all that its baseline could check, so nothing could fail.\n"
            "Set a budget, or make the baseline with more analyses."
        )
    return found


def _recovered(then: Measured, now: Measured, old_name: str, new_name: str) -> dict[int, Token]:
    """The ids of a baseline that recorded none, if its tokenizer can be had as it was."""
    recorded = then.run["tokenizers"][old_name]
    for audit, name in ((then, old_name), (now, new_name)):
        with suppress(AuditError, KeyError, TypeError):
            source = Repeat(audit.run, False).source(name, name, recorded["pattern"], alone=False)
            # The checksum is of one file. What stands beside that on disk may have changed unseen.
            has_neighbours = source.format == "tiktoken" or source.folder is not None
            if has_neighbours and files.user_path(name).exists():
                continue
            if source.file_sha256 == recorded["sha256"]:
                listed = numbering(adapters.build(source).vocabulary)
                return {id: Token(kind, token) for id, kind, token in listed}
    return {}


def _read(path: files.PathLike, baseline: files.PathLike | None) -> BudgetFile:
    path = files.user_path(path)
    if not path.is_file() or path.suffix.lower() == ".json":
        raise AuditError(f"there is no budget file {path}.\nGive a TOML file with [budgets] in it.")
    values, _ = settings.read_config(path.absolute() if str(path) in settings.presets() else path)
    budgets = settings.validated(Budgets, values.pop("budgets", {}), f"{path}, [budgets]")
    stated = values.pop("baseline", {})
    regression = settings.validated(Regression, stated, f"{path}, [baseline]")
    for key in ("analyses", "skip_unavailable"):
        if key in values:
            raise AuditError(f"{path}: a check decides {key} itself.\nRemove that setting.")
    settings.parse(values | {"analyses": ["parity"]}, str(path))
    earlier = baseline or (regression.run and path.parent / files.user_path(regression.run))
    if stated and not earlier:
        raise AuditError(f"{path}: [baseline] names no run.\nSet run, or pass --baseline.")
    if budgets.need_baseline and not earlier:
        raise AuditError(
            f"{path}: {budgets.need_baseline[0]} needs a baseline to compare with.\nMake one with "
            "`tokaudit audit --analyses ids`, and set run under [baseline] or pass --baseline."
        )
    _check_allowed(budgets, path)
    if not earlier and not budgets.analyses:
        raise AuditError(
            f"{path} sets no budget and no baseline, so nothing could fail.\n"
            f"Under [budgets], set any of: {', '.join(Budgets.model_fields)}."
        )
    regression = regression.model_copy(update={"run": earlier and str(earlier)})
    return BudgetFile(budgets, regression, values)


def _check_allowed(budgets: Budgets, path: files.PathLike) -> None:
    if budgets.allow_lint and not budgets.max_lint_findings:
        raise AuditError(
            f"{path}: allow_lint makes exceptions to max_lint_findings, which is not set.\n"
            "Add max_lint_findings = { error = 0 }."
        )
    for code in budgets.allow_lint:
        choose("lint code", code, dict.fromkeys(CODES))
