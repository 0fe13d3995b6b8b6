import pytest

import audit
from audit.analyses.base import Sampled
from audit.analyses.selection import split_held_out
from tests.support import flores


def run(corpus, **options):
    toy = audit.train([], merges=0)
    return audit.run([toy], corpus, ["experiments"], jobs=1, experiments=options)


@pytest.fixture(scope="module")
def tables():
    corpus = {name: flores(name)[:400] for name in ("eng_Latn", "rus_Cyrl", "hin_Deva")}
    return run(corpus, vocab_size=1000).tables


def test_a_balanced_mix_lowers_the_premiums_at_equal_size(tables):
    table = tables["experiments_training"]
    assert set(table.vocab_size) == {1000}
    assert set(table.segments) == {80}
    premiums = table.pivot_table(index="language", columns="training", values="premium")
    assert premiums.loc["eng_Latn"].tolist() == [1, 1]
    assert premiums["English only"]["hin_Deva"] > 3 * premiums["3 languages"]["hin_Deva"]


def test_only_without_a_split_do_merges_cross_words(tables):
    table = tables["experiments_split"].set_index("split")
    assert table.merges.tolist() == [744, 744]
    assert table.crossing_merges["o200k"] == 0 < table.crossing_merges["none"]


def test_bpe_lies_between_words_and_characters(tables):
    table = tables["experiments_units"].set_index("unit")
    assert table.tokens["words"] < table.tokens["bpe"] < table.tokens["characters"]
    assert table.oov_rate["words"] > 0.1 > table.oov_rate["characters"]


def test_no_translation_of_a_held_out_segment_is_trained_on():
    sample = [Sampled(language, n, f"text {n}") for language in ("a", "b") for n in range(50)]
    training, held_out = ({segment.number for segment in side} for side in split_held_out(sample))
    assert (len(training), len(held_out), training & held_out) == (40, 10, set())


def test_one_segment_gives_empty_tables_and_a_reason():
    result = run({"eng": ["one"]})
    assert all(table.empty for table in result.tables.values())
    assert "two segments" in result.sections["experiments"].notes[0]


def test_no_experiment_is_tested_on_text_that_it_trained_on():
    lines, tiny = flores("eng_Latn", "dev")[:100], audit.train("ab", merges=1)
    options = {"ties": {"merges": 50, "curve_merges": 50}, "jobs": 1}
    result = audit.run([tiny], {"eng": lines * 20}, ["ties", "experiments"], **options)
    assert result.tables["experiments_split"].empty
    assert result.tables["ties"].held_out_segments.isna().all()
