"""Looking into tokenizers: compare, explain and scan."""
