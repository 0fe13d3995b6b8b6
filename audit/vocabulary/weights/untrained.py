"""Ranking tokens by their embeddings, after Land and Bartolo, "Fishing for Magikarp" (2024)."""

from collections.abc import Iterable, Iterator

import numpy as np

from audit.core.display import in_quotes, listing
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer
from audit.vocabulary.columns import reach as structure
from audit.vocabulary.columns.signals import Floats
from audit.vocabulary.examined import Examined, Ranked
from audit.vocabulary.weights.checkpoint import Checkpoint
from audit.vocabulary.weights.tensors import Matrix

# They open only characters that are unassigned, private or invisible tags.
_RARE_BYTES = frozenset(bytes([byte]) for byte in range(0xF1, 0xF5))
# Distances from a point, as shares of a typical row's. A row this near is the point itself;
_SAME = 0.01
# unused rows that lie this near their centre are a cluster, which reaches so much further.
_CLUSTER, _REACH = 0.1, 1.5
_SAMPLED_ROWS, _COMPARED_ROWS = 2048, 64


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
    if checkpoint.embeddings.is_tied:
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


def missing_rows(tokenizer: Tokenizer, checkpoint: Checkpoint) -> str:
    """A warning of the ids that have no embedding, or nothing."""
    if not (ids := checkpoint.without_row(tokenizer)):
        return ""
    named = listing([f"{id} ({in_quotes(tokenizer.token_bytes(id))})" for id in ids])
    return (
        f"In {tokenizer.name}, {f'ids {named} have' if ids[1:] else f'id {named} has'} no "
        f"embedding row: {checkpoint.input.name} has {checkpoint.input.rows:,} rows, so the model "
        f"fails on such a token. Resize its embeddings to {ids[-1] + 1:,} rows."
    )


def _untrained_places(
    tokenizer: Tokenizer, matrix: Matrix
) -> Iterator[tuple[str, Floats, float, float]]:
    """Where untrained rows lie: in words, the centre, a radius, and a typical row's distance."""
    step, total, sampled = -(-matrix.rows // _SAMPLED_ROWS), np.zeros(matrix.columns), []
    for block in matrix.blocks():
        total += block.sum(axis=0)
        sampled.append(block[::step].copy())
    sample, ordinary = np.concatenate(sampled), tokenizer.vocabulary.ordinary
    single = {id: token for id, token in ordinary.items() if len(token) == 1 and id < matrix.rows}
    unused = {
        "the rows that no token has": range(tokenizer.vocab_size, matrix.rows),
        "the bytes that no text holds": [i for i in single if single[i] in structure.UNUSED_BYTES],
        "the bytes F1 to F4": [id for id in single if single[id] in _RARE_BYTES],
    }
    groups = {
        "zero": np.zeros((1, matrix.columns)),
        "the mean of all rows, where new rows start": total[None] / matrix.rows,
    }
    for words, ids in unused.items():
        if ids:
            groups[words] = np.concatenate([matrix.read(id, 1) for id in ids[-_COMPARED_ROWS:]])
    for words, rows in groups.items():
        centre = rows.mean(axis=0)
        spread, typical = (np.median(np.linalg.norm(r - centre, axis=1)) for r in (rows, sample))
        reach = _REACH * spread if spread <= _CLUSTER * typical else 0
        yield words, centre, float(max(reach, _SAME * typical)), float(typical)


def untrained(tokenizer: Tokenizer, checkpoint: Checkpoint, ids: Iterable[int]) -> dict[int, str]:
    """Those of `ids` whose input rows look untrained, each with the evidence.

    An output row proves nothing: a token that is only ever read, such as BOS, has an unused one's.
    """
    matrix, found = checkpoint.input, {}
    places = list(_untrained_places(tokenizer, matrix))
    for id in sorted({id for id in ids if 0 <= id < matrix.rows}):
        row = matrix.read(id, 1)[0]
        for words, centre, radius, typical in places:
            if (distance := np.linalg.norm(row - centre)) <= radius:
                near = f"its row lies {distance:.2g} from {words}, and a typical row {typical:.3g}"
                found[id] = near if row.any() else "its row is all zeros"
                break
    return found
