"""The tokenizer in a GGUF model file, which means whatever llama.cpp does with it."""

from audit.adapters.gguf.header import metadata, recognise
from audit.adapters.gguf.settings import configs
from audit.adapters.gguf.splits import with_pattern
from audit.adapters.gguf.tokenizer import official, own

__all__ = ["configs", "metadata", "official", "own", "recognise", "with_pattern"]
