"""The analyses. Each is a module here, one of the same name in `report/sections/`, and a line."""

#: Each module's `Analysis` class, in the order of the report's sections.
ANALYSES = {
    "fertility": "Fertility",
    "lint": "Lint",
    "normalization": "Normalization",
    "morphology": "Morphology",
    "syntax": "Syntax",
    "entropy": "Entropy",
    "digits": "Digits",
    "glitch": "Glitch",
    "vocabulary": "Vocabularies",
    "story": "Story",
    "ties": "Ties",
    "experiments": "Experiments",
    "parity": "Parity",
    "ids": "Ids",
}
