"""Running an audit: its settings, its record, repeating it, and budgets."""
