"""`tokaudit train`: from corpora to a saved model. What could fail later is tried first."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from audit import corpora
from audit.adapters.load import load
from audit.adapters.model import Model
from audit.adapters.runtime import GENERATION_CONFIG
from audit.bpe.train import reference
from audit.bpe.train.recipe import Recipe
from audit.building import training
from audit.core import files, output_folder
from audit.core.errors import AuditError
from audit.core.files import PathLike, user_path
from audit.core.limits import job_count
from audit.core.progress import Progress
from audit.core.tokenizer import FOLDER_FORMAT, Roles
from audit.corpora import Entry, Reading

_MARKER = re.compile(r"<\|\w+\|>")


class Output(NamedTuple):
    path: Path
    format: str
    roles: Roles

    @property
    def special_tokens(self) -> list[str]:
        """Those that the roles need: the named ones, and a template's such as `<|im_end|>`."""
        return [*self.roles.named_tokens.values(), *_MARKER.findall(self.roles.chat_template or "")]


def read_template(path: Path) -> str:
    """A Jinja file, or the template in a config such as `tokenizer_config.json`."""
    text = files.decode(files.read_bytes(user_path(path)), str(path))
    if path.suffix.lower() != ".json":
        return text.replace("\r\n", "\n").replace("\r", "\n")
    match files.parse_json(text, str(path)):
        case {"chat_template": str(template)}:
            return template
    raise AuditError(f"{path} does not hold one chat_template.\nGive a file of Jinja text.")


def train_to_file(
    sources: Sequence[PathLike],
    reading: Reading,
    recipe: Recipe,
    steer: tuple[str | None, str | None],
    output: Output,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Model:
    """Train on the texts of some corpora and save the model. `steer` is a corpus and its split."""
    cores = job_count(jobs)
    (output_folder.check if output.format == FOLDER_FORMAT else files.check_writable)(output.path)
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder) / "model"
        Model(recipe, reference.train([], recipe)).save(
            trial, output.format, **output.roles._asdict()
        )
        if output.format == FOLDER_FORMAT:
            _check_folder(trial, output.roles, progress)
    for source in filter(None, [*sources, steer[0]]):
        _refuse_to_overwrite(corpora.named(source)[1], output.path)
    entries = corpora.entries_of(sources, reading, progress, for_training=True)
    entries = _watching_files(entries, output.path)
    steering = training.steering(*steer, progress)
    model = training.on_entries(entries, recipe, steering, cores, scheduler, progress)
    model.save(output.path, output.format, **output.roles._asdict())
    return model


def _check_folder(folder: Path, roles: Roles, progress: Progress) -> None:
    """Lint a folder that has no merges yet: its configs and its template do not depend on them."""
    from audit.linting.checks import in_model
    from audit.linting.findings import ERROR
    from audit.linting.linted import Linted

    for found in in_model(Linted(load(folder)), None):
        fix = "Give each with --special-token." if found.code == "template-marker" else found.fix
        if found.level == ERROR:
            raise AuditError(f"the folder would not pass lint. {found.message}\n{fix}")
        progress.warn(f"{found.message}\n{fix}")
    if roles.bos and roles.chat_template:
        progress.tell(
            f"The chat template writes {roles.bos}, so the tokenizer does not add it to plain text."
        )
    if (folder / GENERATION_CONFIG).exists():
        progress.tell(
            "The template does not end a reply with the EOS token, so "
            f"{GENERATION_CONFIG} lists the ids that stop generation."
        )


def _watching_files(entries: Iterable[Entry], output: Path) -> Iterator[Entry]:
    """Which files of a folder are trained on is known only as they are read."""
    file = None
    for entry in entries:
        if entry.file != file:
            _refuse_to_overwrite(file := entry.file, output)
        yield entry


def _refuse_to_overwrite(source: PathLike, output: Path) -> None:
    if os.path.realpath(user_path(source)) == os.path.realpath(user_path(output)):
        raise AuditError(f"{output} is one of the training files.\nChoose another -o.")
