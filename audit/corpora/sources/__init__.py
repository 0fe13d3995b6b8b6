"""From a name, a path or a mapping to the files that it stands for."""
