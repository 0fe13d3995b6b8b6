"""The tokenizer in a GGUF model file, which means whatever llama.cpp does with it.

So its ids can differ from the original tokenizer's, as `verify` then reports. llama.cpp has Unicode
15.1, applies no normalizer to BPE (not even Qwen's NFC), and gives only ASCII letters a case in the
splits of GPT-4o's kind. It is no library of ours, so a file has one engine.
"""

from audit.adapters.gguf.header import metadata, recognise
from audit.adapters.gguf.splits import with_pattern
from audit.adapters.gguf.tokenizer import configs, official, own

__all__ = ["configs", "metadata", "official", "own", "recognise", "with_pattern"]
