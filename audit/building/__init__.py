"""Making tokenizers: train, extend, prune and sweep, measured on held-out text."""
