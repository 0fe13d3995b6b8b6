"""A budget file: the settings of an audit, with the limits that its result must keep."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

_STRICT = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Budgets(BaseModel):
    """The table `[budgets]`."""

    model_config = _STRICT

    #: By a language's code or name.
    max_premium: dict[str, Annotated[float, Field(gt=0)]] = {}
    no_lossy_language: bool = False
    digit_policy: Literal["single", "left3", "right3", "learned"] | None = None
    max_unreachable_tokens: int | None = Field(None, ge=0)
    #: By level. A level that is not listed has no limit.
    max_lint_findings: dict[Literal["error", "warning", "note"], Annotated[int, Field(ge=0)]] = {}
    #: The codes of findings that count against no limit.
    allow_lint: list[str] = []
    #: Unless they are set, these two are checked whenever the baseline recorded its ids.
    stable_ids: bool | None = None
    #: Those of the baseline, or these names.
    keep_special_tokens: bool | list[str] | None = None

    @property
    def need_baseline(self) -> list[str]:
        """The budgets that ask for the baseline's ids."""
        return [key for key in ("stable_ids", "keep_special_tokens") if getattr(self, key) is True]

    @property
    def analyses(self) -> list[str]:
        """Those that measure what is budgeted."""
        needed = {
            "fertility": bool(self.max_premium) or self.no_lossy_language,
            "digits": self.digit_policy is not None,
            "glitch": self.max_unreachable_tokens is not None,
            "lint": bool(self.max_lint_findings),
            "ids": bool(self.stable_ids or self.keep_special_tokens),
        }
        return [name for name, is_needed in needed.items() if is_needed]


class Regression(BaseModel):
    """The table `[baseline]`."""

    model_config = _STRICT

    #: The folder of an earlier audit.
    run: str | None = None
    #: The tokenizer of that audit to hold each one against, where the names do not say.
    tokenizer: str | None = None
    #: By how much, as a share, tokens and premiums may rise.
    tolerance: float = Field(0.0, ge=0, lt=1)


@dataclass(frozen=True)
class BudgetFile:
    budgets: Budgets
    regression: Regression
    #: The rest of the file, as keywords of `audit.run`.
    audit: dict[str, Any]
