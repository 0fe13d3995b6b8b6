"""What `extend` and `prune` share: their base, their folder, and what the result costs."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from audit.adapters.load import load
from audit.adapters.runtime import CONFIG, KEEPS_THE_FILE
from audit.building.editable import Mended, editable_copy
from audit.building.held_out import Cost, HeldOut
from audit.core import files, output_folder
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.progress import Progress
from audit.core.tokenizer import FOLDER_FORMAT, Tokenizer


class Summary(NamedTuple):
    """What a mended tokenizer costs beside the old one, and what else its maker should know."""

    before: Mended
    after: Mended
    held_out: HeldOut
    #: Whether the new costs are those of a trial, made without the documents that were set aside.
    is_trial: bool
    old_costs: Mapping[str, Cost]
    new_costs: Mapping[str, Cost]
    #: The tokens that are left if each piece of the split is one.
    floors: Mapping[str, Cost] = {}
    notes: Sequence[str] = ()


def check_number(name: str, number: object) -> None:
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < 1:
        raise AuditError(f"{name} must be a whole number of at least 1, not {number!r:.40}.")


def open_base(spec: PathLike | Tokenizer, pattern: str | None = None) -> Mended:
    return editable_copy(spec if isinstance(spec, Tokenizer) else load(spec, pattern=pattern))


def check_output(output: Path, spec: str, base: Mended) -> None:
    """Refuse before the work what could not be written after it."""
    path = files.user_path(spec).resolve()
    if path.exists() and files.user_path(output).resolve() in (path, path.parent):
        raise AuditError(f"{output} holds the tokenizer to start from.\nChoose another folder.")
    output_folder.check(output)
    base.contents()


def save(mended: Mended, output: Path, progress: Progress) -> None:
    with progress.stage("Writing the folder, and loading it with transformers"):
        mended.save(output, FOLDER_FORMAT)
    if KEEPS_THE_FILE.items() <= files.read_json(output / CONFIG).items():
        progress.tell(
            "Copy these files beside the model's weights as they are. save_pretrained would drop "
            f"the setting in {CONFIG} that keeps transformers from replacing their split."
        )
