"""Running a check: from a budget file to what held and what broke."""

from typing import Any

from audit.api import settings
from audit.api.audits import run
from audit.core import files
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.tools.check import figures, outcomes
from audit.tools.check.budget import BudgetFile, Budgets, Regression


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
        earlier = figures.of_folder(files.user_path(folder), settings.read_run(folder))
    chosen = outcomes.audit_settings(stated, earlier, **given)
    now = figures.of_report(run(**chosen, jobs=jobs, progress=progress))
    regressions = outcomes.against_baseline(stated.regression, now, earlier) if earlier else ()
    return [*outcomes.against_budgets(stated.budgets, now), *regressions]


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
    if not earlier and not budgets.analyses:
        raise AuditError(
            f"{path} sets no budget and no baseline, so nothing could fail.\n"
            f"Under [budgets], set any of: {', '.join(Budgets.model_fields)}."
        )
    regression = regression.model_copy(update={"run": earlier and str(earlier)})
    return BudgetFile(budgets, regression, values)
