"""`load`, `train`, `run` and the tools: the one place that wires the packages below together."""
