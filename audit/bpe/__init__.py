"""Our byte-pair encoding: training, encoding and export. `reference` is the plain algorithm."""
