"""Every page and file that people read. Nothing here computes a result.

| To change | Look in |
|---|---|
| A sentence, table or chart about one analysis | `sections/`, under the name of the analysis |
| The words and layout that every page has | the templates in `assets/`, which `page.py` fills |
| The methods paragraph | `methods.py` |
| How charts, cells, LaTeX or CSV look | `charts/`, `grid.py`, `paper.py`, `csvs.py` |
| Which files are written, and how | `contents.py`, `folder.py` |
"""
