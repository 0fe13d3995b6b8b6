"""Ranking tokens by their embeddings, after Land and Bartolo, "Fishing for Magikarp" (2024)."""

import numpy as np

from audit.analyses.glitch import structure
from audit.analyses.glitch.checkpoint import Checkpoint
from audit.analyses.glitch.examined import Examined, Ranked
from audit.analyses.glitch.score import Floats
from audit.analyses.glitch.tensors import Matrix
from audit.core.errors import AuditError

# They open only characters that are unassigned, private or invisible tags.
_RARE_BYTES = frozenset(bytes([byte]) for byte in range(0xF1, 0xF5))


def is_tied(checkpoint: Checkpoint) -> bool:
    """Whether one matrix serves for input and output. Some files store it twice."""
    one, other = checkpoint.input, checkpoint.output
    return other is None or (
        (one.rows, one.columns) == (other.rows, other.columns)
        and all(map(np.array_equal, one.blocks(), other.blocks()))
    )


def _unused_rows(examined: Examined, checkpoint: Checkpoint) -> tuple[list[int], str]:
    """Rows that training cannot have seen as input, from the surest kind that there is."""
    flaws, single = examined.flaws, np.flatnonzero(examined.tokens.lengths == 1).tolist()
    kinds = {
        "bytes that no text holds": [f.id for f in flaws if f.kind == structure.UNUSED_BYTE],
        "tokens that no text gives": [f.id for f in flaws if f.in_context is False],
        "bytes F1 to F4": [id for id in single if examined.tokens[id] in _RARE_BYTES],
    }
    for description, ids in kinds.items():
        if inside := [id for id in ids if id < checkpoint.input.rows]:
            return inside, description
    raise AuditError(
        f"{checkpoint.name} ties its embeddings, and its vocabulary has no token that is known to "
        "be unused, so there is nothing to compare rows with.\nLeave out --weights."
    )


def _norms(matrix: Matrix) -> Floats:
    return np.concatenate([np.linalg.norm(block, axis=1) for block in matrix.blocks()])


def _cosine_distances(matrix: Matrix, unused: list[int]) -> Floats:
    """From each row to the mean of the `unused` ones."""
    mean = sum((matrix.read(id, 1)[0] for id in unused), np.zeros(matrix.columns)) / len(unused)
    if not mean.any():
        raise AuditError(
            f"the unused rows of {matrix.name} in {matrix.path} are all zero, so no distance to "
            "them can be measured.\nLeave out --weights."
        )
    products = np.concatenate([block @ mean for block in matrix.blocks()])
    scales = _norms(matrix) * np.linalg.norm(mean)
    # A row of zeros has no direction, and was never trained.
    cosines: Floats = np.divide(products, scales, out=np.ones_like(products), where=scales > 0)
    return 1 - cosines


def candidates(examined: Examined, checkpoint: Checkpoint) -> Ranked:
    """The whole, reachable tokens of two bytes or more whose rows look least trained."""
    matrix = checkpoint.input
    if is_tied(checkpoint):
        unused, description = _unused_rows(examined, checkpoint)
        values = _cosine_distances(matrix, unused)
        measure = f"cosine distance from the mean embedding of the {description}"
    else:
        values, measure = _norms(matrix), "norm of its input embedding"
    ids = examined.signals.ids[examined.signals.ids < matrix.rows]
    scores = np.round(values[ids], 9)
    top = np.argsort(scores, kind="stable")[: examined.listed]
    median = np.median(scores) if len(scores) else np.nan
    reasons = [f"the {measure} is {x:.3g}, where the median is {median:.3g}" for x in scores[top]]
    return Ranked(ids[top], scores[top], reasons)
