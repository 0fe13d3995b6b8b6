"""How the columns of the vocabulary table are worked out."""
