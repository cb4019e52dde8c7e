"""Figures and the HTML report. matplotlib, ArviZ and jinja2 are imported on first use."""

from linzoo.reports import plot
from linzoo.reports.page import report

__all__ = ["plot", "report"]
