"""Step 2: from a file to its lines, or to the records of a table."""
