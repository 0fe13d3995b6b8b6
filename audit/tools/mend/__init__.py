"""Making a mended tokenizer: a longer one, a shorter one, and the folder that holds it."""
