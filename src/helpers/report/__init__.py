"""Plot style, shared figures, and the HTML."""

from helpers.report import figures, style, words
from helpers.report.notebook import start

__all__ = ["figures", "start", "style", "words"]
