"""Finding a study's files: on disk, in zips, or by download."""

import glob
import hashlib
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from helpers.data.progress import progress
from helpers.data.project import DATA, StudyError

TABLES = (".csv", ".tsv", ".txt")
LARGEST_FILE = 500 * 2**20


@dataclass(frozen=True)
class Source:
    """A table on disk, or a `member` of the zip at `path`. It is only ever read."""

    path: Path
    member: str = ""

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name

    def read(self) -> bytes:
        if not self.member:
            self._check_size(self.path.stat().st_size)
            return self.path.read_bytes()
        with zipfile.ZipFile(self.path) as archive:
            self._check_size(archive.getinfo(self.member).file_size)
            return archive.read(self.member)

    def _check_size(self, size: int) -> None:
        if size > LARGEST_FILE:
            raise StudyError(f"it is larger than the limit of {LARGEST_FILE >> 20} MB: split it")


def _is_table(name: str) -> bool:
    return name.lower().endswith(TABLES) and not Path(name).name.startswith(".")


def _sources(path: Path) -> Iterator[Source]:
    if path.is_dir():
        for inner in sorted(path.rglob("*")):
            if _is_table(inner.name) or inner.suffix.lower() == ".zip":
                yield from _sources(inner)
    elif path.suffix.lower() == ".zip":
        if not zipfile.is_zipfile(path):
            raise StudyError(f"{path}: not a whole zip file")
        with zipfile.ZipFile(path) as archive:
            yield from (Source(path, member) for member in sorted(archive.namelist()) if _is_table(member))
    elif _is_table(path.name):
        yield Source(path)
    else:
        raise StudyError(f"{path}: only {', '.join(TABLES)} tables and zips of them are read; save it as CSV")


def find(pattern: str, folder: Path) -> list[Source]:
    """The tables in a file, folder, zip or wildcard pattern, relative to `folder`."""
    exact = folder / Path(pattern).expanduser()
    paths = [exact] if exact.exists() else [folder / p for p in sorted(glob.glob(pattern, root_dir=folder))]
    sources = [source for path in paths for source in _sources(path)]
    if not sources:
        raise StudyError(f"{exact}: no table is there")
    return sources


def checksums(sources: list[Source]) -> dict[Path, str]:
    """The SHA-256 of each file on disk."""
    result = {}
    for path in dict.fromkeys(source.path for source in sources):
        with path.open("rb") as file:
            result[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return result


def download(listing: pd.DataFrame, folder: Path) -> list[Source]:
    """Fetch each `file` from its `url`, unless it is there already. Only a file that matches its `sha256` is kept."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    rows = list(zip(listing["file"], listing["url"], listing["sha256"]))
    for file, url, sha256 in progress(rows, f"Fetching {folder.name}"):
        try:
            pooch.retrieve(url, f"sha256:{sha256}", file, folder)
        except (OSError, ValueError) as error:
            cause = "it doesn't match its checksum" if "SHA256" in str(error) else type(error).__name__
            raise StudyError(
                f"could not download {file} from {url} ({cause}). Run again to carry on, or set AIRSTUDY_DATA to a "
                f"folder that holds {folder.name}.zip or {folder.name}/ with the files listed in data/sources.csv"
            ) from error
    return [Source(folder / file) for file, _, _ in rows]


def dataset(name: str) -> list[Source]:
    """The files of a public data set: from the folder that AIRSTUDY_DATA names, or else downloaded once."""
    listing = pd.read_csv(DATA / "sources.csv").loc[lambda rows: rows["dataset"] == name]
    if listing.empty:
        raise StudyError(f"{name!r} is not a data set in data/sources.csv")
    if not (local := os.environ.get("AIRSTUDY_DATA")):
        return download(listing, DATA / "raw" / name)
    folder = Path(local).expanduser().resolve()
    copies = [copy for copy in (name, f"{name}.zip") if (folder / copy).exists()]
    if not copies:
        raise StudyError(f"AIRSTUDY_DATA is {folder}, which has neither {name}.zip nor {name}/. Unset it to download")
    found = {source.name: source for source in find(copies[0], folder)}
    if absent := [file for file in listing["file"] if file not in found]:
        raise StudyError(f"{folder / copies[0]} lacks {len(absent)} of the data set's files, such as {absent[0]}")
    return [found[file] for file in listing["file"]]
