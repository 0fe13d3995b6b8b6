import json
import shutil

import pytest

import audit
from tests.support import DATA

CORPUS = {"eng": ["ab"], "pol": ["ab cd"]}


@pytest.fixture
def models(tmp_path, monkeypatch):
    """Under `a` Polish is 4 tokens and English 1. Under `b` they are 4 and 2."""
    monkeypatch.chdir(tmp_path)
    audit.train(["ab"], merges=1).save("a.json")
    audit.train(["cd"], merges=1).save("b.json")
    return ["a.json", "b.json"]


def run(tokenizers, config=None, **fertility):
    return audit.run(tokenizers, CORPUS, ["fertility"], config=config, fertility=fertility, jobs=1)


def prices(result):
    table = result.tables["fertility"]
    return (table.corpus_price * 1e6 / table.tokens).round(9).tolist()


def test_each_tokenizer_has_its_own_price_or_the_common_one(models):
    result = run(models, price=10, prices={"a.json": 3})
    table = result.tables["fertility"]
    assert (table.corpus_price * 1e6).tolist() == pytest.approx([3, 12, 20, 40])


def test_a_tokenizer_without_a_price_has_empty_cells_and_a_reason(models):
    result = run(models, prices={"b.json": 0})
    table = result.tables["fertility"]
    assert table.corpus_price.isna().tolist() == [1, 1, 0, 0]
    assert table.reason.str.contains("no price").tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"a.jsn": 1}, "price for 'a.jsn', which is not audited. Did you mean 'a.json'"),
        ({"a.json": -1}, "prices.a.json cannot be -1"),
        ({"a.json": float("nan")}, "cannot be nan"),
    ],
)
def test_a_wrong_price_is_refused_before_the_corpus_is_opened(models, prices, message):
    with pytest.raises(audit.AuditError, match=message):
        audit.run(models, "no/such/corpus", ["fertility"], fertility={"prices": prices})


def test_a_config_prices_the_files_beside_it_and_may_be_narrowed(models, tmp_path):
    (tmp_path / "team").mkdir()
    shutil.copy(DATA / "model-v1.json", "team/c.json")
    (tmp_path / "team/a.toml").write_text(
        'tokenizers = ["c.json", "a.json"]\n[fertility.prices]\n"c.json" = 2\n"a.json" = 3\n'
    )
    assert prices(run(None, "team/a.toml")) == [2, 2, 3, 3]
    assert prices(run(["a.json"], "team/a.toml")) == [3, 3]


def test_the_price_of_a_skipped_tokenizer_is_no_error(models, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "a.toml").write_text('tokenizers = ["a.json", "no/such"]\nskip_unavailable = true')
    with pytest.warns(UserWarning, match="no/such is missing"):
        first = run(None, "a.toml", prices={"no/such": 1, "a.json": 3})
    (tmp_path / "run.json").write_text(json.dumps(first.run))
    assert prices(run(None, "run.json")) == [3, 3]
