"""Chat logs, as the services write them."""
