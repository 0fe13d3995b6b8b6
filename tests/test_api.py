"""The public functions on slips of the hand, and every analysis on very little text."""

import pytest

import audit
from audit.analyses import ANALYSES
from tests.support import DATA, MBERT, available

TOY = audit.train(["the cat"], merges=2)
SLIPS = {
    "a mapping of numbers to train on": lambda: audit.train({"en": 3}, merges=1),
    "a number for special tokens": lambda: audit.train(["a"], merges=1, special_tokens=3),
    "True for allowed_special": lambda: TOY.encode("a", allowed_special=True),
    "no ids": lambda: TOY.decode(None),
    "no path": lambda: TOY.save(None),
    "a number for a config": lambda: audit.run(config=5),
}
CORPORA = {
    "plain English": {"notes": ["Hello world, this is a test.", "Another line of plain text."]},
    "one letter": {"eng": ["a"]},
    "no words": {"eng": ["...", "!"], "pol": ["?", "--"]},
    "digits": {"eng": ["12345"], "tha": ["๑๒๓"]},
    "nothing in common": {"eng": ["a", ""], "pol": ["", "b"]},
    "a lost reference": {"eng": ["ሰላም ለዓለም"], "amh": ["ሰላም"]},
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_wrong_kind_of_argument_is_an_audit_error(slip):
    with pytest.raises(audit.AuditError):
        SLIPS[slip]()


def audited(tokenizers, corpus):
    result = audit.run(
        tokenizers, corpus, list(ANALYSES), jobs=1, morphology={"gold": DATA / "gold.tsv"}
    )
    assert list(result.sections) == list(ANALYSES)
    assert not [line for s in result.sections.values() for line in s.findings if "nan" in line]
    return result


@pytest.mark.parametrize("name", CORPORA)
def test_every_analysis_copes_with_little_text(name):
    audited([TOY], CORPORA[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain English", "nothing in common", "a lost reference"])
def test_so_does_the_report_with_tokenizers_that_are_empty_or_lose_text(name, tmp_path):
    empty = audit.train([], merges=0, base="chars")
    assert audited([empty, *available(MBERT)], CORPORA[name]).write(tmp_path).is_file()
