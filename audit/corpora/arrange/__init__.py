"""Step 3: from lines and records to languages and numbered segments."""
