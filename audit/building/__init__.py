"""Making tokenizers: train, extend, prune and sweep, each in the module of its name.

A command and its Python function differ only in where the texts come from (`texts`). The commands
also measure their result, on text that it did not learn from (`held_out`).
"""
