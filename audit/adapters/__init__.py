"""Each tokenizer format behind one interface. `load` reads them, and `export` writes them."""

from audit.adapters.formats import ENGINES, FORMATS, build, official_engine, own_engine

__all__ = ["ENGINES", "FORMATS", "build", "official_engine", "own_engine"]
