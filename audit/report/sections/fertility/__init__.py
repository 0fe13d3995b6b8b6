"""The section on what each language costs."""

from audit.report.sections.fertility.section import section

__all__ = ["section"]
