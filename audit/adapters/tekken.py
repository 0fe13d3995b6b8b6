"""Mistral's Tekken files: ranks and a pattern in JSON, with the special tokens numbered first."""

import binascii

from audit.adapters import ranks
from audit.adapters.loaded import damaged, reading
from audit.adapters.runtime import CONFIG
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.core import files, limits
from audit.core.tokenizer import Configs, Source

# Files before version 7 do not name their special tokens. These are Mistral's names for them.
_EARLY_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)


def recognise(content: bytes) -> bool:
    return content.lstrip().startswith(b"{") and b'"default_num_special_tokens"' in content


def parse(source: Source) -> BpeVocabulary:
    document = files.parse_json(files.decode(source.content, source.name), source.name)
    with reading(source.name):
        config = document["config"]
        reserved = config["default_num_special_tokens"]
        used = config["default_vocab_size"] - reserved
        if not 0 <= reserved < limits.TOKEN_ID or not isinstance(config["pattern"], str):
            raise damaged(source.name, "its config is malformed")
        table = {
            binascii.a2b_base64(token["token_bytes"], strict_mode=True): reserved + rank
            for rank, token in enumerate(document["vocab"][:used])
            if token["rank"] == rank
        }
        if len(table) != used or b"" in table:
            raise damaged(source.name, f"it does not list {used:,} distinct tokens in rank order")
        listed = {t["rank"]: t["token_str"] for t in document.get("special_tokens") or ()}
        names = listed or dict(enumerate(_EARLY_SPECIAL_TOKENS))
        special = {str(names.get(id) or f"<SPECIAL_{id}>"): id for id in range(reserved)}
        "".join(special).encode()
    return ranks.checked(source.name, table, config["pattern"], special)


def configs(source: Source) -> Configs:
    named = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    return {CONFIG: named | {"add_bos_token": True}}


class Tekken(ranks.Tiktoken):
    _parse = staticmethod(parse)


class OwnTekken(ranks.OwnRanks):
    _parse = staticmethod(parse)
