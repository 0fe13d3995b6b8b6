"""Laying out encoded pieces as the words of `pairs`, so that training goes on from them."""

from typing import NamedTuple

from audit.bpe.kernels.jit import Array, kernel
from audit.bpe.kernels.pointers import raw


class Symbols(NamedTuple):
    """The tokens that training starts with."""

    #: For each id of the vocabulary, its symbol. The other arrays go by symbol.
    of_id: Array
    #: A symbol is `spelled[starts[symbol]:starts[symbol + 1]]`.
    spelled: Array
    starts: Array
    #: A word is cut where a tail shares no bit with the next head.
    heads: Array
    tails: Array


class EncodedPieces(NamedTuple):
    """Piece `i` is `ids[offsets[i]:offsets[i + 1]]`, and occurs `amounts[i]` times."""

    ids: Array
    offsets: Array
    amounts: Array


class Layout(NamedTuple):
    text: Array
    weights: Array
    cells: Array


@kernel
def count_ids(encoded: EncodedPieces, counts: Array, uses: Array) -> None:
    """How often each id occurs in the corpus, and in its distinct pieces."""
    pieces, encoded, counts, uses = len(encoded.amounts), raw(encoded), raw(counts), raw(uses)
    for piece in range(pieces):
        for index in range(encoded.offsets[piece], encoded.offsets[piece + 1]):
            counts[encoded.ids[index]] += encoded.amounts[piece]
            uses[encoded.ids[index]] += 1


@kernel
def lay_out(encoded: EncodedPieces, symbols: Symbols, layout: Layout, boundary: int) -> int:
    """Write the words of two tokens or more, from position 8 on. Returns where they end."""
    pieces, encoded, symbols, layout = len(encoded.amounts), raw(encoded), raw(symbols), raw(layout)
    at = 8
    for piece in range(pieces):
        start, last = at, encoded.offsets[piece + 1] - 1
        for index in range(encoded.offsets[piece], last + 1):
            symbol = symbols.of_id[encoded.ids[index]]
            head = symbols.heads[symbols.of_id[encoded.ids[index + 1]]] if index < last else 0
            goes_on = symbols.tails[symbol] & head
            if at == start and not goes_on:
                continue
            first = at
            for byte in range(symbols.starts[symbol], symbols.starts[symbol + 1]):
                layout.text[at], layout.cells[at] = symbols.spelled[byte], ~first
                at += 1
            layout.cells[first] = symbol
            if not goes_on:
                for filling in range(at, (at | 7) + 1):
                    layout.cells[filling] = boundary
                at = (at | 7) + 1
                for word in range(start >> 3, at >> 3):
                    layout.weights[word] = encoded.amounts[piece]
                start = at
    return at
