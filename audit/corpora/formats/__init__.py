"""A reader for each format of file, which gives its lines or its records."""
