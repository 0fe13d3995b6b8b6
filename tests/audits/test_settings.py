import json
import shutil

import pytest

import audit
from tests.support import DATA, available

CONFIG = """\
# Which tokenizer for Polish? Zażółć.
version = 1
tokenizers = ["model.json"]
corpus = "texts"
analyses = ["fertility"]

[fertility]
price = 2.5
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/eng.txt").write_text("low\n")
    (tmp_path / "texts/pol.txt").write_text("wow\n")
    shutil.copy(DATA / "model-v1.json", tmp_path / "model.json")
    return tmp_path


def run(config, **settings):
    return audit.run(config=config, jobs=1, **settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_config_reads_alike_however_it_was_saved(project, encoding, line_end):
    (project / "a.toml").write_bytes(CONFIG.replace("\n", line_end).encode(encoding))
    table = run(project / "a.toml").tables["fertility"]
    assert table.premium.tolist() == [1, 3]
    assert table.corpus_price.tolist() == pytest.approx(list(2.5e-6 * table.tokens))


def test_arguments_are_laid_over_the_config(project):
    (project / "a.toml").write_text(CONFIG, "utf-8")
    found = run(project / "a.toml", reference="pl", fertility={"context_window": 30})
    table = found.tables["fertility"]
    assert table.premium.tolist() == pytest.approx([1 / 3, 1])
    assert table.context_characters.tolist() == list(30 * table.characters_per_token)
    assert table.corpus_price.tolist() == pytest.approx(list(2.5e-6 * table.tokens))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tokenizers =", "tokenisers =", "Did you mean 'tokenizers'"),
        ("price = 2.5", "prize = 2.5", r"\[fertility\]: unknown setting 'prize'"),
        ("price = 2.5", "price = -1", "price cannot be -1"),
        ("price = 2.5", "price = 2,5", "not valid TOML.*line 8"),
        ("version = 1", "version = 2", "upgrade tokaudit"),
        ('["model.json"]', "[]", "no tokenizer to audit"),
        pytest.param(CONFIG, "", "holds no settings", id="empty"),
    ],
)
def test_a_wrong_setting_is_named(project, old, new, message):
    (project / "a.toml").write_text(CONFIG.replace(old, new), "utf-8")
    with pytest.raises(audit.AuditError, match=message):
        run(project / "a.toml")


def test_a_run_repeats_from_its_own_record_unless_its_input_changed(project):
    (project / "a.toml").write_text(CONFIG, "utf-8")
    run(project / "a.toml").write(project / "first")
    run(project / "first/run.json").write(project / "second")
    first, second = (
        {path.name: path.read_bytes() for path in (project / name).glob("*.csv")}
        for name in ("first", "second")
    )
    assert first == second != {}

    (project / "texts/pol.txt").write_text("owl\n")
    with pytest.raises(audit.AuditError, match="texts has changed since"):
        run(project / "first/run.json")
    audit.train(["other"], merges=1).save(project / "model.json")
    with pytest.raises(audit.AuditError, match=r"model\.json has changed since"):
        run(project / "first/run.json")


def test_version_1_of_the_config_and_of_run_json_stay_readable():
    available("r50k_base")
    recorded = json.loads((DATA / "run-v1.json").read_text())
    from_config, repeated = run(DATA / "config-v1.toml"), run(DATA / "run-v1.json")
    assert repeated.run["corpus"]["checksum"] == recorded["corpus"]["checksum"]
    assert list(repeated.sections) == recorded["settings"]["analyses"]
    assert repeated.tables["fertility"].equals(from_config.tables["fertility"])
