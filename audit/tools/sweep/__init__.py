"""One training, measured at several sizes. `measure` counts, and `sections` words the report."""
