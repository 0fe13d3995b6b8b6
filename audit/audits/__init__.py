"""Running an audit: its settings, its record, repeating it, and budgets. Start at `run`."""
