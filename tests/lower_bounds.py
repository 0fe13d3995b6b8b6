"""Prints each dependency pinned to its lower bound, for CI to test under.

With the name of an extra, it prints only that. Without, it prints all but `dev` and `models`.
"""

import re
import sys
import tomllib
from pathlib import Path

text = (Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")
project = tomllib.loads(text)["project"]
groups = {"core": project["dependencies"], **project["optional-dependencies"]}
for group in sys.argv[1:] or sorted(groups.keys() - {"dev", "models"}):
    for requirement in groups[group]:
        name, bound = re.match(r"(.+?)[>=]=([\d.]+)", requirement).groups()
        print(f"{name}=={bound}")
