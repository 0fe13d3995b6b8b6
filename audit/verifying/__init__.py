"""Whether two implementations of a tokenizer give the same ids, and if not, why."""
