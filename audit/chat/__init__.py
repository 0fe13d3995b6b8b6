"""A conversation as a model sees it: through its template, as ids."""
