"""Where the project's own files are, and the error that tells a user what to change."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "data"
NOTEBOOKS = ROOT / "notebooks"


class StudyError(Exception):
    """A fault in the data or the settings. Its message is complete without a traceback."""
