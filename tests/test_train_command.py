"""`tokaudit train` on several languages: its weights, its warnings and its folder."""

import json
import shlex

import pytest
from typer.testing import CliRunner

import audit
from audit.cli import program
from tests.support import DATA, flores

APP = program.build()
CODES = {"en": "eng_Latn", "pl": "pol_Latn"}
TURNS = "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"


def run(line):
    return CliRunner().invoke(APP, shlex.split(line), catch_exceptions=False)


def texts(split="dev"):
    return {name: flores(code, split)[:60] for name, code in CODES.items()}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, split in (("text", "dev"), ("test", "devtest")):
        (tmp_path / folder).mkdir()
        for name, lines in texts(split).items():
            (tmp_path / folder / f"{name}.txt").write_text("\n".join(lines), "utf-8")
    return tmp_path


@pytest.mark.parametrize("corpus", ["text", "-c en=text/en.txt -c pl=text/pl.txt"])
def test_a_weight_repeats_a_language(corpus):
    run(f"train {corpus} --weight Polish=3 --merges 80 --ties rustbpe -o m.json")
    expected = audit.train(texts()["en"] + 3 * texts()["pl"], merges=80, ties="rustbpe")
    assert audit.load("m.json").merges == expected.merges


@pytest.mark.parametrize(("flag", "split"), [("", "dev"), ("--steer test", "devtest")])
def test_parity_is_steered_by_the_corpus_that_is_named(flag, split):
    run(f"train text --balance parity {flag} --merges 80 -o m.json")
    expected = audit.train(texts(), merges=80, balance="parity", steer=texts(split))
    assert audit.load("m.json").merges == expected.merges
    assert expected.merges != audit.train(texts(), merges=80).merges


def test_merges_seen_once_are_counted_in_a_warning():
    done = run("train text --merges 3000 -o m.json")
    ones = sum(merge.count == 1 for merge in audit.load("m.json").merges)
    assert f"{ones:,} of 3,000 merges have a count of one" in done.stderr
    assert "warning" not in run("train text --merges 100 -o m.json").stderr


def test_merges_spent_on_a_special_token(here):
    (here / "marked.txt").write_text("<|endoftext|>\n".join(texts()["en"]), "utf-8")
    line = "train marked.txt --special-token '<|endoftext|>' --merges 100 -o m.json"
    assert "went to the text of a special token" in run(line).stderr
    assert b"endoftext" in audit.load("m.json").vocabulary.tokens
    assert "warning" not in run(f"{line} --cut-special-tokens").stderr
    assert b"endoftext" not in audit.load("m.json").vocabulary.tokens


@pytest.mark.parametrize("command", ["count {} -t m.json", "compare m.json m.json -c {}"])
def test_measuring_on_the_training_text_warns(command):
    run("train text --languages pl --merges 50 -o m.json")
    assert "100% of the lines of pl (60 of 60" in run(command.format("text")).stderr
    assert "overlaps" not in run(command.format("test")).stderr


@pytest.mark.filterwarnings("ignore:This text overlaps")
def test_an_audit_on_the_training_text_warns():
    model = audit.train(texts(), merges=50)
    for split, expected in (("dev", 1), ("devtest", 0)):
        result = audit.run([model], texts(split), ["fertility"], jobs=1)
        assert sum("overlaps the training text" in line for line in result.warnings) == expected


def test_both_versions_of_the_model_file_open(here):
    assert audit.load(DATA / "model-v1.json").fingerprint is None
    model = audit.load(DATA / "model-v2.json")
    lines = ["a banana and a bandana, once more", "a line that it has never been given"]
    assert model.fingerprint.shared(lines) == (1, 2)
    assert [merge.left + merge.right for merge in model.merges] == [b"an", b" b", b" ban", b"ana"]
    model.save("again.json")
    assert (here / "again.json").read_bytes() == (DATA / "model-v2.json").read_bytes()


@pytest.mark.parametrize("sizes", ["300,400", "300 --vocab-size 400", "300 400"])
def test_several_sizes_point_to_sweep(sizes):
    with pytest.raises(audit.AuditError, match="tokaudit sweep -c CORPUS --sizes 300,400"):
        run(f"train text --vocab-size {sizes} -o m.json")


def test_a_folder_for_transformers_passes_lint(here):
    (here / "chat.jinja").write_text(TURNS)
    roles = "--bos '<s>' --eos '</s>' --pad '<pad>' --chat-template chat.jinja"
    run(f"train text --vocab-size 400 --format transformers {roles} -o out")
    saved = audit.load("out")
    assert saved.vocab_size == 400
    assert [f.code for f in audit.lint("out").findings if f.level != "note"] == []
    stops = json.loads((here / "out/generation_config.json").read_bytes())["eos_token_id"]
    assert stops == [saved.vocabulary.special[token] for token in ("</s>", "<|end|>")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--weight de=2 -o out", "no language 'de'"),
        ("--weight pl -o out", "not a language and a number"),
        ("--steer test -o out", "--steer needs --balance"),
        ("--bos '<s>' -o out", "only a folder for transformers"),
        ("--format transformers -o test", "holds something else"),
    ],
)
def test_bad_input_writes_nothing(here, flags, message):
    with pytest.raises(audit.AuditError, match=message):
        run(f"train text --merges 10 {flags}")
    assert sorted(path.name for path in here.rglob("*")) == [
        *("en.txt", "en.txt", "pl.txt", "pl.txt", "test", "text")
    ]
