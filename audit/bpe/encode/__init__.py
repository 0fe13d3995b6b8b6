"""Our encoder: from a BPE vocabulary and a text to ids."""
