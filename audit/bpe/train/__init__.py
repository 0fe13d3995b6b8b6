"""Our trainers: from texts to merges. `reference` is the plain algorithm."""
