"""Writing a BPE vocabulary in the formats of other libraries."""
