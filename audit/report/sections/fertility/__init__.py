"""The section on what each language costs, and in `answer` the report's first screen."""

from audit.report.sections.fertility.section import section

__all__ = ["section"]
