"""Reading the `run.json` of an earlier audit, in any of its versions."""

from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator

from audit.audits import earlier_reading
from audit.core import files
from audit.core.errors import AuditError
from audit.report.report import RUN_FORMAT, RUN_VERSION


class RecordedTokenizer(BaseModel):
    sha256: str | None = None
    folder_sha256: str | None = None
    pattern: str | None = None
    commit: str | None = None
    shown_as: str | None = None


class Checksums(BaseModel):
    text: str
    documents: str


class Account(BaseModel):
    taken: list[str] = []
    left: list[str] = []


class RecordedCorpus(BaseModel):
    checksum: str | None = None
    checksum_without_documents: str | None = None
    #: By language. Version 1 has none.
    checksums: dict[str, Checksums] = {}
    reference: str | None = None
    read: Account = Account()


class Recorded(BaseModel):
    """What a repeat or a check needs of a `run.json`."""

    version: int
    signature: str | None = None
    created: str | None = None
    settings: dict[str, Any]
    tokenizers: dict[str, RecordedTokenizer]
    corpus: RecordedCorpus

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        """State the settings that an earlier version left implied."""
        if self.version > 1 and not self.corpus.checksums:
            raise ValueError("it lacks its corpus's checksums")
        if self.version < 3:
            if isinstance(experiments := self.settings.get("experiments"), dict):
                experiments.setdefault("split", "gpt2")  # it knew no other
            taken, left = self.corpus.read.taken, self.corpus.read.left
            self.settings["aligned"] = bool(self.corpus.reference)
            self.settings["exclude"] = earlier_reading.excluded(left)
            unit = self.settings.get("unit")
            self.settings["unit"] = earlier_reading.unit(self.version, unit, taken, left)
        return self


def read_run(path: files.PathLike) -> Recorded:
    """A `run.json`, given by its own path or its folder's."""
    path = files.user_path(path)
    run = files.read_json(path / "run.json" if path.is_dir() else path)
    # A sweep's has no settings.
    if not (isinstance(run, dict) and run.get("format") == RUN_FORMAT and "settings" in run):
        raise AuditError(f"{path} is not the run.json of an audit.\nGive that, or a TOML config.")
    check_version(run.get("version"), RUN_VERSION, path)
    try:
        return Recorded.model_validate(run)
    except ValidationError as error:
        fault = error.errors()[0]
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["loc"]:
        cause = f"{'.'.join(map(str, fault['loc']))} is missing or of the wrong type"
    raise AuditError(f"{path} is damaged: {cause}.\nRestore it.")


def check_version(version: Any, newest: int, path: files.PathLike) -> None:
    if type(version) is not int or not 1 <= version <= newest:
        raise AuditError(
            f"{path} states format version {version!r}, and this tokaudit reads up to {newest}.\n"
            "Mend the number, or upgrade tokaudit."
        )
