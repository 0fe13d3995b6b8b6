"""A gate for CI: an audit's figures against budgets, and against an earlier audit."""
