"""Finding a study's files: on disk, in zips, or by download."""

import glob
import gzip
import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from helpers.data.progress import progress
from helpers.data.project import DATA, INSTALLED, OUTPUT_MARK, OUTPUTS, StudyError

SOURCES = DATA / "sources.csv"
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".csv.gz", *WORKBOOKS, ".parquet")
LARGEST_FILE = 500 * 2**20  # unpacked
LARGEST_TOTAL = 4 * 2**30
DEEPEST_ZIP = 3
DAMAGED = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise StudyError(f"it is larger than the limit of {LARGEST_FILE >> 20} MB, unpacked: split it")


@dataclass(frozen=True)
class Source:
    """A table on disk, or a `member` of the zip at `path` or of a zip inside it. It is only ever read."""

    path: Path
    member: str = ""
    named: bool = field(default=True, compare=False)  # by the user, rather than met in a folder, zip or pattern
    archive: zipfile.ZipFile | None = field(default=None, compare=False)
    entry: zipfile.ZipInfo | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return str(self.path / self.member)

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name

    @property
    def size(self) -> int:
        return self.entry.file_size if self.entry else self.path.stat().st_size

    def read(self) -> bytes:
        check_size(self.size)
        content = self.archive.read(self.entry) if self.archive and self.entry else self.path.read_bytes()
        if self.name.lower().endswith(".gz"):
            check_size(len(content := gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_FILE + 1)))
        return content


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except StudyError as error:
        raise type(error)(f"{source}: {error}") from error
    except DAMAGED as error:
        raise StudyError(f"{source}: it is damaged, locked or can't be opened ({error})") from error


def _is_data(name: str) -> bool:
    return name.lower().endswith((*TABLES, ".zip")) and not Path(name).name.startswith((".", "~$"))


def _is_output(path: Path) -> bool:
    """Whether a study writes to this place."""
    return any(each.name in OUTPUTS and (each.parent / OUTPUT_MARK).exists() for each in (path, *path.parents))


def _unpacked(source: Source, depth: int = 1) -> Iterator[Source]:
    """A zip, and then all that it holds."""
    yield source
    if source.name.lower().endswith(".zip"):
        with naming(source):
            if depth > DEEPEST_ZIP:
                raise StudyError(f"zips are nested beyond the limit of {DEEPEST_ZIP}: unpack it")
            archive = zipfile.ZipFile(io.BytesIO(source.read()) if source.member else source.path)
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if _is_data(entry.filename):
                member = f"{source.member}/{entry.filename}".lstrip("/")
                yield from _unpacked(Source(source.path, member, False, archive, entry), depth + 1)


def _sources(path: Path, named: bool) -> Iterator[Source]:
    if path.is_dir():
        for inner in sorted(path.rglob("*")):
            if _is_data(inner.name) and inner.is_file() and not _is_output(inner):
                yield from _unpacked(Source(inner, named=False))
    elif _is_output(path):
        raise StudyError(f"{path}: a study writes its results there. Move the file, or choose another --out")
    elif path.name.lower().endswith((*TABLES, ".zip")):
        yield from _unpacked(Source(path, named=named))
    else:
        raise StudyError(f"{path}: only {', '.join(TABLES)} tables and zips of them are read; save it as CSV")


def find(pattern: str, folder: Path) -> list[Source]:
    """The tables in a file, folder, zip or wildcard pattern, relative to `folder`."""
    exact = folder / Path(pattern).expanduser()
    matches = (folder / match for match in sorted(glob.glob(os.path.expanduser(pattern), root_dir=folder)))
    paths = [exact] if exact.exists() else [match for match in matches if not _is_output(match)]
    sources, total = [], 0
    for source in (source for path in paths for source in _sources(path, path == exact)):
        if (total := total + source.size) > LARGEST_TOTAL:
            raise StudyError(f"{exact}: it unpacks to more than the limit of {LARGEST_TOTAL >> 30} GB")
        if not source.name.lower().endswith(".zip"):
            sources.append(source)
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
                f"folder that holds {folder.name}.zip or {folder.name}/ with the files listed in {SOURCES}"
            ) from error
    return [Source(folder / file) for file, _, _ in rows]


def dataset(name: str) -> list[Source]:
    """The files of a public data set: from the folder that AIRSTUDY_DATA names, or else downloaded once."""
    listing = pd.read_csv(SOURCES).loc[lambda rows: rows["dataset"] == name]
    if listing.empty:
        raise StudyError(f"{name!r} is not a data set in {SOURCES}")
    if not (local := os.environ.get("AIRSTUDY_DATA")):
        import pooch

        return download(listing, (pooch.os_cache("airstudy") if INSTALLED else DATA / "raw") / name)
    folder = Path(local).expanduser().resolve()
    copies = [copy for copy in (name, f"{name}.zip") if (folder / copy).exists()]
    if not copies:
        raise StudyError(f"AIRSTUDY_DATA is {folder}, which has neither {name}.zip nor {name}/. Unset it to download")
    found = {source.name: source for source in find(copies[0], folder)}
    if absent := [file for file in listing["file"] if file not in found]:
        raise StudyError(f"{folder / copies[0]} lacks {len(absent)} of the data set's files, such as {absent[0]}")
    return [replace(found[file], named=True) for file in listing["file"]]
