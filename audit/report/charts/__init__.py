"""Charts: from a description to SVG and PDF."""
