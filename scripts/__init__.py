"""Scripts for developers. The package does not use them."""
