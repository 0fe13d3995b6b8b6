"""Faults in a tokenizer and in the files around it."""
