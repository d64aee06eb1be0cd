"""The notebooks, as their own files describe them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from helpers.data.project import NOTEBOOKS, StudyError


@dataclass(frozen=True)
class Notebook:
    """A notebook's title is its first heading. The rest is under `airstudy` in its metadata."""

    path: Path
    title: str
    label: str  # in the navigation
    seconds: dict[str, int]  # a rough time on two cores, by profile
    on_request: bool = False  # runs only when named

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        return int(self.name[:2])


@cache
def notebooks() -> list[Notebook]:
    found = []
    for path in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb")):
        content = json.loads(path.read_bytes())
        text = [line for cell in content["cells"] for line in "".join(cell["source"]).splitlines()]
        title = next((line[2:] for line in text if line.startswith("# ")), path.stem)
        about = {"label": path.stem[3:], "seconds": {}} | content["metadata"].get("airstudy", {})
        found.append(Notebook(path, title, **about))
    return found


def choose(wanted: list[str] | list[int]) -> list[Notebook]:
    """The notebooks with these numbers or names, in order; if none is named, all that run by default."""
    known = {key: each for each in notebooks() for key in (each.name, each.name[:2], str(each.number))}
    if unknown := [key for key in wanted if str(key) not in known]:
        raise StudyError(f"there is no notebook {unknown[0]}: choose from {', '.join(n.name for n in notebooks())}")
    named = [known[str(key)] for key in wanted]
    return [each for each in notebooks() if each in named or not (named or each.on_request)]
