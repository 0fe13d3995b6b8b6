"""All that reads or runs a model: its embeddings, and what they show of its tokens."""
