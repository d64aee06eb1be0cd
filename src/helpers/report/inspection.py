"""What `airstudy inspect` says of some data, and the study file that it writes."""

import json
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from helpers.data.project import StudyError
from helpers.data.record import names
from helpers.data.settings import Settings, locate, read_settings
from helpers.data.study import Study, build_study
from helpers.data.variables import conversion
from helpers.report.catalogue import choose
from helpers.report.words import listing, number, percent, printable


def study_of(paths: Sequence[str]) -> tuple[Study, Path]:
    """One study from a study file or from any number of data files, and the folder that its `files` start from."""
    first, *others = located = [locate(path) for path in paths]
    if others and (described := [path for path in located if path.suffix.lower() in (".yml", ".yaml")]):
        raise StudyError(f"{described[0]} is a study file, so it must be given alone")
    settings = Settings(files=list(map(str, located))) if others else read_settings(first)
    return build_study(first, settings), first.parent


def facts(study: Study) -> dict:
    """The valid values of each variable that the files give, in the files' own unit."""
    times, variables = study.record.indexes["time"], {}
    for name in (name for name in names(study.record) if name in study.units):
        values, (factor, offset) = study.record.sel(variable=name).to_numpy(), conversion(name, study.units[name])
        mean = float(f"{(np.nanmean(values) - offset) / factor:.12g}")
        variables[name] = {"count": int(np.isfinite(values).sum()), "mean": mean, "unit": study.units[name]}
    period = {"start": times[0].isoformat(), "end": times[-1].isoformat()}
    return {"step": study.step, "sites": study.sites, **period, "variables": variables}


def as_json(study: Study) -> str:
    return json.dumps(facts(study))


def _paragraphs(study: Study) -> dict[str, list[str]]:
    times, cells = study.record.indexes["time"], study.record.shape[0] * study.record.shape[1]
    clock = " %H:%M" * (study.step == "hour")
    kinds = study.files.groupby(["layout", "form"], sort=False)["file"].unique() if len(study.files) else {}
    variables = [
        f"{name:<16}{each['count']:>11,} values {percent(each['count'] / cells):>7} complete"
        + f"   mean {number(each['mean'])} {each['unit']}" * (name != "wind_direction")
        for name, each in facts(study)["variables"].items()
    ]
    unread = dict.fromkeys(name for line in study.files.get("left out", []) for name in line.split(", ") if name)
    left_out = [f"not needed, or not the plain value of a known variable: {listing(unread, 30)}"] * bool(unread)
    for check, rows in study.removed.groupby("check") if len(study.removed) else []:
        left_out.append(f"{rows['count'].sum():,} × {check} ({listing(rows['variable'].unique())})")
    reasons: dict[str, list[str]] = {}
    for each in choose([]):
        reasons.setdefault(each.lacks(study), []).append(each.name)
    split = f"validation from {study.validation_from:%Y-%m-%d}, test from {study.test_from:%Y-%m-%d}"
    return {
        "layout": [f"{layout}; {form} ({listing(files, 3)})" for (layout, form), files in kinds.items()],
        "step": [study.step],
        "sites": [f"{len(study.sites)}: {listing(study.sites, 20)}; {len(study.coordinates)} with coordinates"],
        "period": [f"{times[0]:%Y-%m-%d{clock}} to {times[-1]:%Y-%m-%d{clock}}", *[split] * (not study.unfit)],
        "target": [listing(study.targets)],
        "variables": variables,
        "left out": left_out,
        "notes": study.notes,
        "can run": [listing(reasons.pop("", []), 99)],
        "can't run": [f"{listing(lacking, 99)}: {reason}" for reason, lacking in reasons.items()],
    }


def describe(study: Study) -> str:
    """What was understood, for a terminal."""
    lines = []
    for heading, paragraphs in _paragraphs(study).items():
        wrapped = [line for text in paragraphs for line in textwrap.wrap(text, 106, subsequent_indent="  ")]
        lines += [f"{heading * (not row):<11}{line}" for row, line in enumerate(wrapped)]
    return "\n".join(map(printable, lines))


def _yaml(keys: dict) -> str:
    return yaml.safe_dump(keys, allow_unicode=True, sort_keys=False, default_flow_style=None, width=116)


def write_study_file(study: Study, folder: Path, path: Path) -> None:
    """Save a study file that reads the same record, with what was understood and what can be changed as comments."""
    if path.suffix.lower() not in (".yml", ".yaml"):
        raise StudyError(f"{path}: a study file's name must end in .yml")
    if path.exists():
        raise StudyError(f"{path} exists already, and is left as it is: choose another name")
    settings = study.settings.model_dump(mode="json", exclude_defaults=True) | {"target": study.targets}
    files = [os.path.relpath(folder / Path(name).expanduser(), path.resolve().parent) for name in study.settings.files]
    settings = {"title": study.title} | settings | ({"files": files} if files else {})
    site = study.sites[0]
    offered = {
        "sites": (study.sites[:20], "The sites to keep."),
        "rename_sites": ({site: "A better name"}, "Two names that become one are read as one site."),
        "coordinates": ({site: [104.07, 30.66]}, "Longitude and latitude, for maps."),
        "units": (
            {name: unit for name, unit in study.units.items() if name in study.air and unit},
            "The files' units.",
        ),
        "timezone": ("UTC+8", "The local clock, where files are in UTC or the clocks change."),
        "stamps": ("end", "Whether a time marks the start or the end of its hour."),
        "validation_from": (study.validation_from.date(), "Settings are chosen on the days from here."),
        "test_from": (study.test_from.date(), "Forecasts are scored on the days from here."),
    }
    text = f"{textwrap.indent(describe(study), '# ')}\n\n{_yaml(settings)}\n# To change one of these, remove its #.\n"
    for key, (value, purpose) in offered.items():
        if key not in settings and not (study.unfit and key.endswith("_from")):
            line = _yaml({key: value, "files": []}).removesuffix(
                "files: []\n"
            )  # a list keeps it from one set of braces
            text += f"\n## {purpose}\n{textwrap.indent(line, '# ')}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
