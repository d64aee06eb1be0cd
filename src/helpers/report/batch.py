"""Running the notebooks in turn with papermill, and publishing each as it finishes."""

import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import nbformat
import papermill
import psutil
from nbclient.exceptions import DeadKernelError

from helpers.data.project import CARRY_ON, Stopped, StudyError
from helpers.data.writing import atomically, write_text
from helpers.evaluation.run import Run
from helpers.report import reuse
from helpers.report.catalogue import Notebook
from helpers.report.notebook import check_parameters
from helpers.report.pages import PAGE_MARK, notebook_body, page_key
from helpers.report.summary import write_summary
from helpers.report.words import printable


@contextmanager
def _measured() -> Iterator[dict[str, float]]:
    """The block's `seconds`, and the `peak_mb` of the kernel and its workers together, sampled twice a second."""
    usage, done, start = {"seconds": 0.0, "peak_mb": 0.0}, threading.Event(), time.perf_counter()

    def watch() -> None:
        while not done.wait(0.5):
            with suppress(psutil.Error):
                held = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                usage["peak_mb"] = max(usage["peak_mb"], held // 2**20)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield usage
    finally:
        done.set()
        usage["seconds"] = round(time.perf_counter() - start, 1)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def _parameters(chosen: list[Notebook], extra: dict[str, object]) -> dict[str, dict[str, object]]:
    """The extra parameters that each notebook takes. One that none takes is an error."""
    declared = {each.name: papermill.inspect_notebook(str(each.path)) if extra else {} for each in chosen}
    defaults = {name: about["default"] for each in declared.values() for name, about in each.items()}
    if common := sorted(extra.keys() & {"study", "profile", "out"}):
        raise StudyError(f"{common[0]} is set by the command's own argument, not by -p")
    check_parameters(defaults, extra, "these notebooks")
    return {name: {key: value for key, value in extra.items() if key in own} for name, own in declared.items()}


def _kept(run: Run, notebook: Notebook, key: str) -> bool:
    """Publish the notebook's last run with its present prose, if that run still stands."""
    if not reuse.still_stands(run, notebook, key):
        return False
    copy, page = run.out / "executed" / notebook.path.name, page_key(run, notebook)
    executed = nbformat.read(copy, 4)
    cells = reuse.with_old_outputs(nbformat.read(notebook.path, 4), executed)
    if reuse.sources(cells) != reuse.sources(executed.cells) or page not in run.cache:
        executed.cells = cells
        text = nbformat.writes(executed)
        run.cache[page] = notebook_body(executed)
        write_summary(run)
        write_text(copy, text)  # last, so that an interrupted run does all this again
    print(f"  {notebook.name}: unchanged, so not run again", flush=True)
    return True


def _run_one(run: Run, notebook: Notebook, parameters: dict[str, object], again: bool) -> str:
    """Execute and publish a notebook. Returns why it failed, or nothing."""
    copy, failure = run.out / "executed" / notebook.path.name, ""
    key = reuse.made_from(run, notebook, parameters)
    if not again and _kept(run, notebook, key):
        return ""
    run.store.begin(notebook.name)
    with _measured() as usage, atomically(copy) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The specified file")  # papermill expects a name that ends in .ipynb
        try:
            executed = papermill.execute_notebook(
                str(notebook.path),
                str(temporary),
                parameters,
                kernel_name="python3",
                progress_bar=sys.stderr.isatty() and {"desc": notebook.name, "leave": False, "position": 1},
                stderr_file=sys.stderr,
                request_save_on_cell_execute=False,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # it logs its own shutdown as an error
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == Stopped.__name__:
                raise Stopped(error.evalue) from None
            line = error.source.strip().splitlines()[0]
            failure = f"cell {error.exec_count} (`{line}`): {error.ename}: {error.evalue}"
        except DeadKernelError:  # also what Ctrl-C looks like from here, so the whole run stops
            raise StudyError(
                f"{notebook.name} was interrupted, or its kernel ran out of memory (try fewer --workers). {CARRY_ON}"
            ) from None
    findings = run.store.findings()[notebook.name]
    findings.usage = dict(usage)
    findings.files.append(f"executed/{copy.name}")
    if failure:
        findings.status, findings.reason = "failed", failure
    else:
        findings.status = findings.status.replace("unfinished", "finished")
        findings.made_from = key
        run.cache[page_key(run, notebook)] = notebook_body(executed)
        findings.files.append(f"{notebook.name}.html")
    run.store.write(findings)
    write_summary(run)
    outcome = f"skipped: {findings.reason}" if findings.status == "not supported" else findings.status
    print(f"  {notebook.name}: {outcome} ({_duration(usage['seconds'])})", flush=True)
    return failure and f"{notebook.name} failed at {failure}\n  The whole traceback is in {copy}"


def run_notebooks(
    run: Run, study: str, chosen: list[Notebook], extra: dict[str, object], again: bool = False
) -> list[str]:
    """Run the notebooks, going on past any that fails. Returns a message for each failure."""
    own = _parameters(chosen, extra)
    for each in chosen:
        run.store.check(f"executed/{each.path.name}", b'"papermill"')
        run.store.check(f"{each.name}.html", PAGE_MARK)
    # A closing kernel kills its workers. joblib's tracker then cleans up after them, and need not say so.
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]))
    logging.getLogger("papermill").setLevel(logging.ERROR)
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # after Ctrl-C, it logs the interrupted cell's traceback
    for note in run.study.notes:
        print(printable(note))
    print(f"{printable(run.study.title)}: {run.profile.name} profile. Rough times on two cores, with nothing cached:")
    for each in chosen:
        seconds = 5 if each.lacks(run.study) else each.seconds.get(run.profile.name)
        print(f"  {each.name:<28}{_duration(seconds) if seconds else 'long':>7}  {each.title}")
    write_summary(run)
    print(f"{run.out / 'index.html'} is rewritten after each notebook.", flush=True)
    common = {"study": study, "profile": run.profile.name, "out": str(run.out)}
    return [failure for each in chosen if (failure := _run_one(run, each, common | own[each.name], again))]
