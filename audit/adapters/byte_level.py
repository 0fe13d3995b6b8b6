from audit.adapters.json_bpe import read

__all__ = ["read"]
