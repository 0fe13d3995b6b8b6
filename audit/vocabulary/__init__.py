"""The table of a vocabulary's tokens, and what is read from it: glitch evidence and make-up."""
