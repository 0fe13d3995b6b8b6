"""What `verify` says of whole tokenizers: decoding, what it set aside, and every cause."""

import json
import unicodedata

import pytest
from typer.testing import CliRunner

import audit
from audit import cli
from audit.catalog import hub
from audit.core.spelling import spell
from audit.testing import assert_same_tokens
from audit.tools.verify import inputs, verify
from audit.tools.verify.sides import Function, Loaded
from tests.support import DATA, GPT2, T5, available, tokenizer
from tests.tools import conversions as convert

BROKEN = DATA / "broken"
SOUND = BROKEN / "sound.json"
SYMBOL = BROKEN / "lost-symbol"
FLAGS = dict.fromkeys(("special", "lstrip", "rstrip", "single_word", "normalized"), False)

pytestmark = pytest.mark.usefixtures("brief")


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(inputs, "GENERATED", 300)
    monkeypatch.setattr(inputs, "_RUN_LENGTHS", (2, 3, 40))
    monkeypatch.setattr(inputs, "character_classes", list)


@pytest.fixture
def variant(tmp_path):
    """A copy of a file with some changes, each a function or a new top-level value."""
    paths = (tmp_path / f"{letter}.json" for letter in "abcdefgh")

    def made(*changes, of=SOUND, **parts):
        document = json.loads(of.read_bytes()) | parts
        for change in changes:
            change(document)
        return convert.write(next(paths), document)

    return made


def compared(a, b=None):
    other = audit.load(a, engine="own") if b is None else audit.load(b)
    return verify(audit.load(a), Loaded(other))


def stages(verdict):
    return sorted(found.stage.name for found in verdict.differences)


def add(content="<m>", **flags):
    def change(document):
        id = max(*document["model"]["vocab"].values(), document["added_tokens"][-1]["id"]) + 1
        id = document["model"]["vocab"].get(content, id)
        document["added_tokens"].append({"id": id, "content": content, **FLAGS, **flags})

    return change


def add_prefix_space(document):
    document["pre_tokenizer"]["add_prefix_space"] = True


def swap_ids(document):
    vocab = document["model"]["vocab"]
    vocab["x"], vocab["y"] = vocab["y"], vocab["x"]


def test_a_pipeline_that_does_not_fit_is_not_blamed_on_the_vocabulary(tmp_path, variant):
    audit.load(SOUND).save(tmp_path / "ranks.tiktoken")
    metaspace = json.loads((BROKEN / "metaspace.json").read_bytes())["pre_tokenizer"]
    for sound, unfit in [
        (SOUND, BROKEN / "metaspace.json"),
        (tmp_path / "ranks.tiktoken", BROKEN / "metaspace.json"),
        (SOUND, variant(pre_tokenizer=metaspace)),
    ]:
        (found,) = compared(sound, unfit).differences
        assert found.stage.name == "pipeline"
        assert f"That of {unfit} (tokenizers) does not fit" in found.stage.evidence
        assert "every space is lost" in found.stage.evidence


@pytest.mark.parametrize("against", [SOUND, None])
def test_a_wrong_or_removed_decoder_fails(variant, against):
    for faulty in (BROKEN / "wrong-decoder.json", variant(decoder=None)):
        verdict = compared(faulty, against)
        (found,) = verdict.differences
        assert (verdict.passed, verdict.differing, found.stage.name) == (False, 0, "decoder")
        assert (found.text, found.decoded) == (" ", ("Ġ", " "))


def test_a_decoder_that_eats_a_real_space_fails_against_our_encoder(variant):
    level = json.loads(SOUND.read_bytes())["decoder"]
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    faulty = variant(decoder={"type": "Sequence", "decoders": [level, strip]})
    assert compared(faulty).difference.decoded == ("", " ")


def test_a_prefix_space_in_decoding_counts_only_between_two_files_of_one_library(variant):
    stripping = BROKEN / "normalized-added.json"
    keeping = variant(lambda document: document["decoder"]["decoders"].pop(), of=stripping)
    assert stages(compared(stripping, keeping)) == ["decoder"]
    assert compared(stripping).passed
    assert compared(variant(add_prefix_space)).passed
    mended = variant(add("lakeboat", normalized=False), of=SYMBOL / "tokenizer.json")
    verdict = compared(SYMBOL / "tokenizer.model", mended)
    assert verdict.decoded
    assert "decoder" not in stages(verdict)


@pytest.mark.parametrize("against", [SOUND, None])
def test_truncation_is_noted(against):
    verdict = compared(BROKEN / "truncation.json", against)
    (note,) = verdict.notes
    assert verdict.passed
    assert "truncation.json (tokenizers) cuts every text at 8 ids" in note


def test_padding_dropout_and_the_post_processor_are_noted_where_they_differ(variant):
    padding = {"strategy": {"Fixed": 16}, "direction": "Right", "pad_id": 300, "pad_type_id": 0}
    original = BROKEN / "double-bos" / "tokenizer.json"
    changed = variant(lambda d: d["model"].update(dropout=0.1), of=original, padding=padding)
    padded, wrapped, dropped = compared(changed, SOUND).notes
    assert "pads every text to 16 ids with 300" in padded
    assert "makes [300 A] of a text A" in wrapped
    assert "a chance of 0.1" in dropped
    assert [note.split()[1] for note in compared(changed, original).notes] == ["padding", "dropout"]


def test_a_user_defined_symbol_is_named():
    (found,) = compared(SYMBOL / "tokenizer.model", SYMBOL / "tokenizer.json").differences
    assert (found.text, found.stage.name) == ("lakeboat", "user-defined symbol")
    assert "added_tokens" in found.stage.evidence


def test_special_tokens_that_no_text_gives_are_compared_by_name(variant):
    def swap(document):
        document["model"]["vocab"] |= {"<s>": 2, "</s>": 1}
        for token in document["added_tokens"]:
            token["id"] = document["model"]["vocab"][token["content"]]

    verdict = compared(SYMBOL / "tokenizer.model", variant(swap, of=SYMBOL / "tokenizer.json"))
    assert stages(verdict) == ["special tokens", "user-defined symbol"]
    found = verdict.differences[1]
    assert (found.text, [view.ids for view in found.views]) == ("<s>", [[1], [2]])
    assert verdict.notes == []


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("flag", ["lstrip", "rstrip", "single_word", "normalized"])
def test_the_flag_of_an_added_token_is_named(variant, flag, special):
    lower = {"normalizer": {"type": "Lowercase"}}
    a, b = (variant(add(special=special, **{flag: on}), **lower) for on in (False, True))
    (found,) = compared(a, b).differences
    assert found.stage.name == "added token"
    assert f'"<m>" has "{flag}": true in {b}' in found.stage.evidence


def test_a_token_that_is_special_on_one_side_only(variant):
    (found,) = compared(variant(add(special=True)), variant(add())).differences
    assert '"<m>" has "special": true' in found.stage.evidence


def test_the_prefix_space_rule_is_named(variant):
    (found,) = compared(SOUND, spaced := variant(add_prefix_space)).differences
    assert found.stage.name == "prefix space"
    assert f"{spaced} (tokenizers) adds a space before every text that" in found.stage.evidence


def metaspace(scheme):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    return {"of": SYMBOL / "tokenizer.json", "normalizer": None, "pre_tokenizer": step}


def test_the_prefix_space_rules_of_metaspace(variant):
    (found,) = compared(SYMBOL / "tokenizer.json", variant(**metaspace("always"))).differences[:1]
    assert (found.text, found.stage.name) == (" ", "prefix space")
    a, b = (variant(add(), **metaspace(scheme)) for scheme in ("always", "first"))
    (found,) = compared(a, b).differences
    assert found.stage.name == "prefix space"
    assert 'adds a space after the added token "<m>"' in found.stage.evidence


def test_unknown_tokens_that_only_one_side_fuses(variant):
    apart = variant(lambda d: d["model"].update(fuse_unk=False), of=SYMBOL / "tokenizer.json")
    (found,) = compared(SYMBOL / "tokenizer.json", apart).differences
    assert "fuse_unk" in found.stage.evidence


def lose_a_byte(document):
    vocab = document["model"]["vocab"]
    vocab["zzzz"] = vocab.pop(spell(b"\x04"))


FAULTS = {
    "prefix space": add_prefix_space,
    "ids": swap_ids,
    "normaliser": convert.add_nfc,
    "dropped byte": lose_a_byte,
    "decoder": lambda document: document.update(decoder=None),
    "added token": lambda document: document["added_tokens"][0].update(lstrip=True),
}


def test_each_of_several_faults_is_reported_once(variant):
    assert stages(compared(SOUND, variant(*FAULTS.values()))) == sorted(FAULTS)


def test_many_new_tokens_do_not_hide_another_fault(variant):
    def extend(document):
        model = document["model"]
        model["vocab"]["<s>"] = 300
        for id, letter in enumerate("ABCDEFGHIJ", 301):
            model["vocab"]["Q" + letter] = id
            model["merges"].append(["Q", letter])

    verdict = compared(SOUND, variant(extend, convert.add_nfc))
    assert stages(verdict) == ["normaliser", "vocabulary"]
    assert "lacks 9 more" in verdict.differences[1].stage.evidence


def test_a_port_that_differs_on_every_text_is_still_searched():
    sound = audit.load(SOUND)

    def port(text):
        return [300, *sound.encode(unicodedata.normalize("NFC", text and " " + text))]

    verdict = verify(sound, Function(port))
    assert stages(verdict) == ["normaliser", "prefix space", "special tokens"]
    for found in verdict.differences:
        assert [view.ids for view in found.views] == [sound.encode(found.text), port(found.text)]
    assert "Decoding was not compared" in verdict.notes[1]


def test_the_command_and_the_assertion_give_every_cause_and_note(variant):
    faulty = variant(swap_ids, of=BROKEN / "truncation.json", decoder=None)
    arguments = ["verify", str(SOUND), "--against", str(faulty)]
    done = CliRunner().invoke(cli.program.build(), [*arguments, "--json"])
    printed = json.loads(done.stdout)
    assert done.exit_code == 1
    assert [found["stage"] for found in printed["differences"]] == ["ids", "decoder"]
    assert printed["difference"] == printed["differences"][0]
    with pytest.raises(AssertionError) as error:
        assert_same_tokens(SOUND, faulty)
    for text in (CliRunner().invoke(cli.program.build(), arguments).stdout, str(error.value)):
        for phrase in ("stage: ids", "stage: decoder", "cuts every text at 8 ids"):
            assert phrase in text


@pytest.mark.slow
def test_the_unknown_token_of_t5_does_not_hide_the_rest():
    available(T5)
    verdict = compared(hub.first_file(T5, ["spiece.model"]), T5)
    found = {found.stage.name: found for found in verdict.differences}
    assert found["special tokens"].text == "<unk>"
    # Two ways to cut `lll` have one score, and the libraries break the tie differently.
    assert sorted(found["segmentation"].views[0].ids) == sorted(found["segmentation"].views[1].ids)
    assert "dropped text" in found
    assert "decoder" not in found


@pytest.mark.slow
def test_gpt2_without_its_decoder_fails_against_its_rank_file(tmp_path):
    document = json.loads(tokenizer(GPT2).source.content) | {"decoder": None}
    port = audit.load(convert.write(tmp_path / "tokenizer.json", document))
    assert stages(verify(tokenizer("r50k_base"), Loaded(port))) == ["decoder"]
