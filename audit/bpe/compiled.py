"""`Rules` as tables for the kernels, and the encoder that runs on them."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from audit.bpe import scan, unicode
from audit.bpe.kernels import encode, merge, table
from audit.bpe.kernels.encode import Workspace
from audit.bpe.rules import Rules
from audit.core.tokenizer import Encoded

#: The bounds of one thread's cache of pieces: about 10 MB.
CACHED_PIECES, CACHED_WORDS = 130_000, 1 << 20
#: How many symbols of a very long piece are merged at a time.
WINDOW = 1 << 12

#: Some ids, and for each text that ends among them, how many come before its end.
_Run = tuple[NDArray[np.uint32], NDArray[np.int64]]
_FIRST_ROOM = 1 << 26
_NO_ENDS = np.empty(0, np.int64)


def _symbols(rules: Rules) -> NDArray[np.int32]:
    if rules.unseen_from is None:
        return np.array([rules.symbols.get(bytes([byte]), -1) for byte in range(256)], np.int32)
    ids = np.arange(rules.unseen_from, rules.unseen_from + unicode.CODE_POINTS, dtype=np.int32)
    ids[[ord(symbol.decode()) for symbol in rules.symbols]] = list(rules.symbols.values())
    return ids


def _add_ranked(merges: merge.Merges, ranks: Mapping[bytes, int]) -> None:
    tokens = sorted(ranks, key=len)
    text, cuts = scan.Pieces.of(tokens)
    ids = np.fromiter(map(ranks.__getitem__, tokens), np.int64, len(tokens))
    chain = merge.new_chain(len(tokens[-1]))
    stops = np.searchsorted(cuts, np.arange(0, cuts[-1], scan.BLOCK_BYTES)).tolist()
    for first, last in itertools.pairwise([*stops, len(tokens)]):
        merge.add_ranked(merges, chain, text, cuts[first : last + 1], ids[first:last])


def _merges(rules: Rules) -> merge.Merges:
    count = len(rules.whole if rules.merges is None else rules.merges)
    merges = merge.new_merges(_symbols(rules), rules.unseen_from is None, count)
    if rules.merges is None:
        _add_ranked(merges, rules.whole)
    else:
        rows = [(*pair, *result) for pair, result in rules.merges.items()]
        merge.add_listed(merges, np.array(rows, np.int64).ravel())
    return merges


def _whole(tokens: Mapping[bytes, int]) -> table.PieceTable:
    possible = {token: id for token, id in tokens.items() if unicode.END not in token}
    pieces = scan.Pieces.of(list(possible))
    whole = table.new_table(len(possible), 2 * len(possible) + int(pieces.cuts[-1]) // 8)
    ids = np.fromiter(possible.values(), np.int64, len(possible))
    table.add_amounts(whole, pieces.text, pieces.cuts, pieces.hashes(), ids)
    return whole


def _joined(done: Iterable[list[_Run]], batches: list[scan.Batch]) -> Encoded:
    """Each run is copied as it arrives, so that its memory serves for the next."""
    # An id to each character is nearly always enough, and pages that stay unused cost nothing.
    ids = np.empty(min(sum(batch.size for batch in batches), _FIRST_ROOM), np.uint32)
    offsets, written = [np.zeros(1, np.int64)], 0
    for run, ends in itertools.chain.from_iterable(done):
        if written + len(run) > len(ids):
            ids.resize((written + len(run)) * 5 // 4, refcheck=False)
        ids[written : written + len(run)] = run
        offsets.append(ends + written)
        written += len(run)
    ids.resize(written, refcheck=False)
    return Encoded(ids, np.concatenate(offsets))


class CompiledRules:
    """Gives the ids of `Rules.encode`. Any number of threads may share one."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._merges, self._whole = _merges(rules), _whole(rules.whole)
        self._idle: deque[Workspace] = deque()

    def __reduce__(self) -> tuple[type["CompiledRules"], tuple[Rules]]:
        # A copy of a workspace would no longer share its memory between two arrays.
        return CompiledRules, (self._rules,)

    def encode(self, texts: Sequence[str], jobs: int = 1) -> Encoded:
        batches = list(scan.batches(texts))
        if jobs == 1 or len(batches) < 2:
            return _joined(map(self._encode_batch, batches), batches)
        pool = ThreadPoolExecutor(jobs)
        try:
            return _joined(self._in_threads(batches, pool), batches)
        finally:
            pool.shutdown(cancel_futures=True)

    def merged(self, piece: bytes) -> NDArray[np.uint32]:
        """What merges alone make of some bytes."""
        text, cuts = scan.Pieces.of([piece])
        return self._merge_long(text, 0, int(cuts[1]))

    def _in_threads(self, batches: list[scan.Batch], pool: Executor) -> Iterator[list[_Run]]:
        brief = [batch.is_brief(self._rules.pattern) for batch in batches]
        threaded = pool.map(self._encode_batch, itertools.compress(batches, brief))
        for batch, is_brief in zip(batches, brief, strict=True):
            yield next(threaded) if is_brief else self._encode_batch(batch)

    def _encode_batch(self, batch: scan.Batch) -> list[_Run]:
        try:
            space = self._idle.pop()
        except IndexError:
            space = encode.new_workspace(CACHED_PIECES, CACHED_WORDS)
        blocks = scan.pieces(self._rules.pattern, batch.texts, self._rules.keep_gaps)
        runs = [run for block in blocks for run in self._encode_block(block, space)]
        self._idle.append(space)
        return runs

    def _encode_block(self, pieces: scan.Pieces, space: Workspace) -> Iterator[_Run]:
        (text, cuts), hashes = pieces, pieces.hashes()
        output = encode.Output(
            np.empty(int(cuts[-1] - cuts[0]) + encode.SPILL, np.uint32),
            np.empty(len(cuts), np.int64),
        )
        while len(cuts) > 1:
            block = encode.Block(text, cuts, hashes)
            done, written, ended = encode.encode(space, self._merges, self._whole, block, output)
            yield output.ids[:written].copy(), output.ends[:ended].copy()
            if done + 1 < len(cuts):
                yield self._encode_long(text, int(cuts[done]), int(cuts[done + 1])), _NO_ENDS
            cuts, hashes = cuts[done + 1 :], hashes[done + 1 :]

    def _encode_long(self, text: NDArray[np.uint8], start: int, end: int) -> NDArray[np.uint32]:
        if (id := self._rules.whole.get(text[start:end].tobytes())) is not None:
            return np.array([id], np.uint32)
        return self._merge_long(text, start, end)

    def _merge_long(self, text: NDArray[np.uint8], start: int, end: int) -> NDArray[np.uint32]:
        symbols = np.empty(end - start, np.int32)
        symbols = symbols[: merge.spell_piece(self._merges, text, start, end, symbols)]
        window = WINDOW
        while (runs := self._merge_by_windows(symbols, window)) is None:
            window *= 4
        return np.concatenate(runs).view(np.uint32)

    def _merge_by_windows(
        self, symbols: NDArray[np.int32], window: int
    ) -> list[NDArray[np.int32]] | None:
        """Merge a window at a time, or give `None` if merges reach too far for this size.

        Tokens are the encoding of their bytes exactly when each two neighbours are. So windows
        join up if each begins with a token that the one before also found at that place.
        """
        chain = merge.new_chain(min(window, len(symbols)))
        runs: list[NDArray[np.int32]] = []
        start, shared = 0, None
        while True:
            part = symbols[start : start + window]
            chain.ids[: len(part)] = part
            count = merge.merge_alone(self._merges, chain, len(part))
            first_size = chain.before[1] if count > 1 else len(part)
            if shared not in (None, (chain.ids[0], first_size)):
                return None
            if start + window >= len(symbols):
                return [*runs, chain.ids[:count]]
            # The tokens near the end may yet change, so the next window starts before them.
            kept = int(np.searchsorted(chain.before[:count], window - window // 8)) - 2
            if kept < 1 or chain.before[kept] < window // 2:
                return None
            runs.append(chain.ids[:kept].copy())
            shared = chain.ids[kept], chain.before[kept + 1] - chain.before[kept]
            start += int(chain.before[kept])
