"""tiktoken, Hugging Face tokenizers, SentencePiece and our own BPE behind one interface."""

from audit.adapters.formats import ENGINES, FORMATS, build, official_engine, own_engine

__all__ = ["ENGINES", "FORMATS", "build", "official_engine", "own_engine"]
