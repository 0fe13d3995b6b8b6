"""From the texts of files to numbered segments, which are equal where they are translations."""
