"""The settings of an audit: a preset or config file, with what the user says laid over it."""

import importlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

from audit.analyses import ANALYSES as ANALYSES
from audit.analyses.base import Analysis
from audit.audits import earlier_reading
from audit.core import files
from audit.core.errors import AuditError, choose, nearest
from audit.corpora import Reading, named
from audit.report.report import RUN_FORMAT, RUN_VERSION

CONFIG_VERSION = 1

#: The chosen analyses, with their options.
Steps = dict[str, Analysis]
M = TypeVar("M", bound=BaseModel)


class Settings(Reading):
    """All that decides the numbers. How the work is shared out is not here."""

    tokenizers: tuple[str, ...] = ()
    corpus: str | tuple[str, ...] = "udhr"
    analyses: tuple[str, ...] = ("fertility", "digits", "glitch", "vocabulary", "ties", "parity")
    engine: str = "auto"
    #: The split pattern of rank files that come without one.
    pattern: str | None = None
    #: Whether a tokenizer that cannot be fetched is left out. Presets set it.
    skip_unavailable: bool = False
    #: Whether the report may quote the user's own text.
    examples: bool = False
    #: How much text the analyses that train may sample.
    sample_bytes: int = Field(5_000_000, ge=1)

    @field_validator("tokenizers", "analyses", "languages", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def presets() -> dict[str, files.PathLike]:
    paths = sorted(files.bundled("configs").glob("*.toml"))
    return {path.stem: path for path in paths if path.stem != "vocabularies"}


def read_config(config: files.PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings in a preset, a TOML file or a `run.json`; and in the last case, that run."""
    if preset := presets().get(str(config)):
        return _versioned(files.read_toml(preset), str(config)), {}
    path = files.user_path(config)
    if not path.exists():
        raise AuditError(
            f"there is no config file or preset {config}.{nearest(str(config), presets())}\n"
            f"Check the path, or name a preset: {', '.join(presets())}."
        )
    if path.is_dir() or path.suffix.lower() == ".json":
        run = read_run(path)
        return dict(run["settings"]), run
    return _beside(_versioned(files.read_toml(path), str(config)), path), {}


def read_run(path: files.PathLike) -> dict[str, Any]:
    """A `run.json`, given by its own path or its folder's."""
    path = files.user_path(path)
    run = files.read_json(path / "run.json" if path.is_dir() else path)
    shapes = {"settings": dict, "tokenizers": dict, "corpus": dict}
    if not (
        isinstance(run, dict)
        and run.get("format") == RUN_FORMAT
        and all(isinstance(run.get(key), shape) for key, shape in shapes.items())
    ):
        raise AuditError(f"{path} is not the run.json of an audit.\nGive that, or a TOML config.")
    _check_version(run.get("version"), RUN_VERSION, str(path))
    if run["version"] < 3 and isinstance(table := run["settings"].get("experiments"), dict):
        table.setdefault("split", "gpt2")  # it knew no other
    if run["version"] < 3:
        run["settings"] = earlier_reading.restated(run)
    if run["version"] == 1:
        return run
    checksums = run["corpus"].get("checksums")
    if not isinstance(checksums, dict) or not all(
        isinstance(own, dict) and own.keys() >= {"text", "documents"} for own in checksums.values()
    ):
        raise AuditError(f"{path} is damaged: it lacks its corpus's checksums.\nRestore it.")
    return run


def _check_version(version: Any, newest: int, name: str) -> None:
    if type(version) is not int or not 1 <= version <= newest:
        raise AuditError(
            f"{name} states format version {version!r}, and this tokaudit reads up to {newest}.\n"
            "Mend the number, or upgrade tokaudit."
        )


def _versioned(values: dict[str, Any], name: str) -> dict[str, Any]:
    _check_version(values.pop("version", CONFIG_VERSION), CONFIG_VERSION, name)
    return values


def _beside(values: dict[str, Any], config: files.PathLike) -> dict[str, Any]:
    """A relative path in a config means the file beside it, where there is one."""
    from audit.catalog import entries

    folder = files.user_path(config).parent

    def located(name: Any) -> Any:
        if isinstance(name, list):
            return [located(item) for item in name]
        if isinstance(name, str) and (given := named(name))[0]:
            return f"{given[0]}={located(given[1])}"
        is_path = isinstance(name, str) and name and name not in entries.everything()
        return str(folder / name) if is_path and files.user_path(folder / name).exists() else name

    found = {key: located(own) for key, own in values.items() if key in ("tokenizers", "corpus")}
    if isinstance(table := values.get("morphology"), dict) and "gold" in table:
        found["morphology"] = table | {"gold": located(table["gold"])}
    return _with_prices(values | found, located)


def _with_prices(values: dict[str, Any], renamed: Callable[[str], str | None]) -> dict[str, Any]:
    """`values` with each price under its tokenizer's new name, or dropped if it has none."""
    table = values.get("fertility")
    if not isinstance(table, dict) or not isinstance(table.get("prices"), dict):
        return values
    prices = {new: price for name, price in table["prices"].items() if (new := renamed(name))}
    return values | {"fertility": table | {"prices": prices}}


def narrowed_to(values: dict[str, Any], tokenizers: Collection[str]) -> dict[str, Any]:
    """A config's values, less the prices of those of its tokenizers that these replace."""
    own = values.get("tokenizers")
    own = own if isinstance(own, list) else [own]
    return _with_prices(values, lambda n: None if n in own and n not in tokenizers else n)


def laid_over(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with each value that `over` gives. An analysis's table is merged option by option."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = laid_over(merged[key], value)
        elif value is not None:
            merged[key] = value
    return merged


def parse(values: Mapping[str, Any], origin: str) -> tuple[Settings, Steps]:
    """Check the settings, and make each analysis from its table of options."""
    tables = {key: value for key, value in values.items() if key in ANALYSES}
    settings = validated(Settings, {k: v for k, v in values.items() if k not in tables}, origin)
    if not settings.analyses:
        raise AuditError(f"no analysis is chosen.\nChoose from: {', '.join(ANALYSES)}.")
    for name in settings.analyses:
        choose("analysis", name, ANALYSES)
    made = {
        name: validated(_analysis(name), tables.get(name, {}), f"{origin}, [{name}]")
        for name in ANALYSES
        if name in settings.analyses or name in tables
    }
    return settings, {name: made[name] for name in made if name in settings.analyses}


def _analysis(name: str) -> type[Analysis]:
    module = importlib.import_module(f"audit.analyses.{name}")
    found: type[Analysis] = getattr(module, ANALYSES[name])
    return found


def validated(model: type[M], values: Any, origin: str) -> M:
    """Build a pydantic model, or name the first value that is wrong."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        known = ", ".join(model.model_fields) or "none"
        raise AuditError(
            f"{origin}: unknown setting {key!r}.{nearest(key, model.model_fields)}\n"
            f"The settings here are: {known}."
        )
    raise AuditError(
        f"{origin}: {key or 'this'} cannot be {ascii(fault['input'])[:80]}.\n{fault['msg']}."
    )


def encode_the_corpus(steps: Steps) -> bool:
    """Whether any of these analyses does. That is when our encoder is checked."""
    return any(analysis.defines("collect") for analysis in steps.values())
