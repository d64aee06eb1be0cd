"""The `airstudy` command. Heavy libraries load inside the commands, so that help is quick."""

import io
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NoReturn

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
PASSING_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
StudyName = Annotated[str, typer.Argument(help="A built-in name, a study file, or a data file, folder or zip.")]
ProfileName = Annotated[str | None, typer.Option(help="quick, standard or paper.")]
Out = Annotated[Path | None, typer.Option(help="The output folder. Default: out/STUDY.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes that fit models. Default: one a core, as memory allows.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster: tcp://HOST:PORT.")]


@app.callback()
def main() -> None:
    """Test air-quality forecasting methods fairly on monitoring data."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a site's name
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this environment's kernel, not one of the same name elsewhere
    if local := os.environ.get("AIRSTUDY_DATA"):  # JupyterLab's kernels start in another folder
        os.environ["AIRSTUDY_DATA"] = str(Path(local).expanduser().resolve())


def _fail(message: str) -> NoReturn:
    print(f"airstudy: {message}", file=sys.stderr)
    raise typer.Exit(1)


@contextmanager
def _plain_errors() -> Iterator[None]:
    from helpers.data.project import StudyError

    try:
        yield
    except (StudyError, OSError) as error:
        _fail(str(error))


@contextmanager
def _writing(
    study: str, profile: str | None, out: Path | None, workers: int | None, scheduler: str | None
) -> Iterator[Path]:
    """The output folder, which no other run may use meanwhile."""
    from helpers.data.project import CARRY_ON
    from helpers.evaluation.locks import sole_run
    from helpers.evaluation.run import output_folder

    if workers and scheduler:
        _fail("--workers counts processes on this machine, and --scheduler uses a cluster's: give only one")
    if workers:
        os.environ.update(AIRSTUDY_WORKERS=str(workers), AIRSTUDY_SCHEDULER="")
    try:
        if address := scheduler or os.environ.get("AIRSTUDY_SCHEDULER"):
            from helpers.evaluation.cluster import connect

            connect(address)  # a wrong address fails now, before any result is replaced
            os.environ["AIRSTUDY_SCHEDULER"] = address
        with sole_run(folder := output_folder(study, profile, out)):
            yield folder
    except KeyboardInterrupt:
        _fail(f"interrupted. {CARRY_ON}")


def _say_which_notebooks() -> None:
    from helpers.report.copies import in_use

    for line in in_use():
        print(line, flush=True)


def _pairs(words: list[str]) -> dict[str, object]:
    """`-p NAME VALUE`, any number of times. A value is read as YAML, so numbers and lists keep their type."""
    import yaml

    if len(words) % 3 or set(words[::3]) - {"-p"}:
        _fail(f"can't understand {' '.join(words)!r}: see airstudy run --help")
    try:
        return {name: yaml.safe_load(value) for name, value in zip(words[1::3], words[2::3])}
    except yaml.YAMLError as error:
        _fail(f"a value after -p is not YAML: {error}")


@app.command(context_settings=PASSING_ON)
def run(
    context: typer.Context,
    study: StudyName,
    profile: ProfileName = None,
    only: Annotated[str, typer.Option(help="Notebooks by number, such as 03,13.")] = "",
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    again: Annotated[bool, typer.Option("--again", help="Also run the notebooks that haven't changed.")] = False,
) -> None:
    """Run a study's notebooks and publish them as HTML. Add -p NAME VALUE to set a notebook's parameter."""
    from helpers.evaluation.run import Run
    from helpers.report.batch import run_notebooks
    from helpers.report.catalogue import choose

    extra = _pairs(context.args)
    named = [word.strip() for word in only.split(",") if word.strip()]
    with _plain_errors():
        _say_which_notebooks()
        choose(named)
        with _writing(study, profile, out, workers, scheduler) as folder:
            current = Run(study, profile, folder)
            chosen = choose(named or current.study.settings.notebooks)
            failures = run_notebooks(current, study, chosen, extra, again)
    if failures:
        _fail("\n".join(failures))
    print(f"Open {current.out / 'index.html'}")


@app.command()
def forecast(
    study: StudyName,
    out: Out = None,
    refit: Annotated[bool, typer.Option("--refit", help="Fit afresh, even if the fit is under 30 days old.")] = False,
    profile: ProfileName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Forecast the next 60 hours and 7 days from the newest data, as forecast.csv and a one-page bulletin."""
    from helpers.data.project import OUTPUT_MARK
    from helpers.data.settings import locate
    from helpers.data.study import load_study, with_outlook
    from helpers.evaluation.cache import Cache
    from helpers.evaluation.issuing import issue
    from helpers.evaluation.profiles import PROFILES
    from helpers.evaluation.run import usual_profile
    from helpers.report import bulletin, style, words

    with _plain_errors(), _writing(study, profile, out, workers, scheduler) as folder:
        cache, chosen = Cache(folder / OUTPUT_MARK), PROFILES[profile or usual_profile(study)]
        loaded = with_outlook(load_study(study), locate(study), cache.folder / "weather")
        issued = issue(loaded, cache, chosen, refit)
        style.use_style()
        bulletin.publish(loaded, issued, folder, chosen.name)
    stale = [f"Stale or missing: {line}" for line in bulletin.stale_sites(loaded, issued)]
    for line in [bulletin.headline(loaded, issued), *stale, *issued.notes]:
        print(words.printable(line))
    print(f"Open {folder / 'bulletin.html'}")


@app.command()
def inspect(
    paths: Annotated[list[str], typer.Argument(help="Data files, folders or zips; or one study.")],
    json: Annotated[bool, typer.Option("--json", help="Print the step, sites, period and variables as JSON.")] = False,
    write: Annotated[Path | None, typer.Option(help="Also save a commented study file under this new name.")] = None,
) -> None:
    """Show how data is understood, and which notebooks it can support."""
    from helpers.data.project import INSTALLED
    from helpers.report import inspection

    with _plain_errors():
        study, folder = inspection.study_of(paths)
        if write:
            inspection.write_study_file(study, folder, write)
    print(inspection.as_json(study) if json else inspection.describe(study))
    if write and not json:
        print(f"Saved. Run it with: {'airstudy run' if INSTALLED else './run_all.sh'} {write}")


@app.command()
def publish(
    folder: Annotated[Path, typer.Argument(help="A folder that holds studies' output folders.")] = Path("reports"),
) -> None:
    """Sum up several studies on one front page: the papers' scores, a leaderboard and every claim."""
    from helpers.report.front import write_front_page

    with _plain_errors():
        print(f"Open {write_front_page(folder)}")


@app.command()
def copy(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the copies go.")] = Path("notebooks"),
) -> None:
    """Copy the notebooks for editing. In this folder, run and lab then use the copies. No file is overwritten."""
    from helpers.report.copies import copy_notebooks

    with _plain_errors():
        print(*copy_notebooks(folder), sep="\n")


@app.command(context_settings=PASSING_ON)
def lab(context: typer.Context) -> None:
    """Open the notebooks in JupyterLab, which takes any further arguments."""
    from helpers.data.project import INSTALLED, NOTEBOOKS
    from helpers.data.workspace import workspace

    with _plain_errors():
        if INSTALLED and workspace().notebooks == NOTEBOOKS:
            _fail("there are no notebooks to edit in this folder: run `airstudy copy` first")
        _say_which_notebooks()
    if not find_spec("jupyterlab"):
        _fail(f"JupyterLab isn't installed: run `{sys.executable} -m pip install jupyterlab`")
    command = [sys.executable, "-m", "jupyterlab", "--notebook-dir", str(workspace().notebooks), *context.args]
    raise typer.Exit(subprocess.call(command))


@app.command(context_settings=PASSING_ON)
def test(context: typer.Context) -> None:
    """Lint, check imports and types, and run the tests, in a checkout. Further arguments go to pytest."""
    from helpers.data.project import INSTALLED, ROOT

    if INSTALLED:
        _fail("the tests aren't installed: run `./run_all.sh test` in a checkout of the source")
    if missing := [name for name in ("ruff", "importlinter", "mypy", "pytest", "xdist") if not find_spec(name)]:
        _fail(f"the checks need {', '.join(missing)}: run `{sys.executable} -m pip install -e '.[dev]'` in {ROOT}")
    for check in (
        ["-m", "ruff", "check"],
        ["-m", "ruff", "format", "--check"],
        ["-c", "from importlinter.cli import lint_imports_command as main; main()", "--no-logo"],  # it has no __main__
        ["-m", "mypy"],
        ["-m", "pytest", "--numprocesses", "2", "--dist", "loadfile", "--no-loadscope-reorder", *context.args],
    ):
        if status := subprocess.call([sys.executable, *check], cwd=ROOT):
            raise typer.Exit(status)
