"""The section on what each language costs."""

from audit.report.sections.fertility.layout import section

__all__ = ["section"]
