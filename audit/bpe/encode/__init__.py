"""Our encoder: from a `vocabulary.BpeVocabulary` and a text to ids.

A text goes through the steps of its `pipeline`, is split into pieces, and each piece is merged.
`reference.merges_applied` shows which merge is made next. `compiled` gives the same ids quickly,
through `kernels`. `encoder` makes a tokenizer of it all.
"""
