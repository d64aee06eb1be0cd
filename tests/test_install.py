"""The wheel as a user meets it, outside the checkout; copies of the notebooks; and what the project declares."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import nbformat
import pooch
import pytest
import yaml
from typer.testing import CliRunner

from helpers import cli
from helpers.data.project import NOTEBOOKS, ROOT
from helpers.evaluation.fingerprint import fingerprint
from helpers.evaluation.run import output_folder
from helpers.models.baselines import Persistence
from helpers.report.catalogue import choose, notebooks, originals
from helpers.report.copies import in_use

PRIVATE = ["data/raw/a/private.csv", "out/a/private.csv", "reports/private.html", "private.csv"]
PRIVATE += ["notebooks/.ipynb_checkpoints/private.ipynb"]


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts}


def call(*command, cwd=None, status=0):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "AIRSTUDY_DATA")}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the source that also holds a user's own files, with an sdist and the wheel made from that."""
    source = tmp_path_factory.mktemp("source")
    for name in ("src", "notebooks", "data"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("raw", "__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    for name in PRIVATE:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("not for others")
    call(sys.executable, "-m", "build", "--no-isolation", source)
    return source


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    """A new environment with only the wheel, which borrows the libraries of this one."""
    env = tmp_path_factory.mktemp("env")
    venv.create(env, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", env / "bin" / "python"]
    call(*pip, "install", "--no-deps", "--no-index", *built.glob("dist/*.whl"))
    (packages,) = env.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    (kernel := env / "share/jupyter/kernels/python3").mkdir(parents=True)  # as ipykernel's wheel has it
    argv = ["python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "Python", "language": "python"}))
    (env / "share/jupyter/nbconvert").symlink_to(Path(sys.prefix, "share/jupyter/nbconvert"))
    return env


def test_the_wheel_and_sdist_hold_all_that_a_study_reads_and_nothing_private(built):
    with zipfile.ZipFile(*built.glob("dist/*.whl")) as wheel, tarfile.open(*built.glob("dist/*.tar.gz")) as sdist:
        assert not [name for name in [*wheel.namelist(), *sdist.getnames()] if "private" in name]
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    places = {"src": "", "notebooks": "helpers/bundled/notebooks", "data": "helpers/bundled/data"}
    public = {name: [path for path in files_in(built / name) if path.stem != "private"] for name in places}
    assert held == {str(places[name] / path.relative_to(built / name)) for name in places for path in public[name]}


def test_an_editable_install_bundles_nothing(built, tmp_path):
    call(sys.executable, "-c", f"from hatchling.build import *; build_editable({str(tmp_path)!r})", cwd=built)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        (link,) = (name for name in wheel.namelist() if ".dist-info/" not in name)
        assert wheel.read(link).decode().strip() == str(built / "src")


def test_the_wheel_runs_a_study_from_an_empty_folder_and_then_an_edited_copy(installed, tmp_path):
    before, command, page = files_in(installed), installed / "bin" / "airstudy", tmp_path / "out/small/01_data.html"
    (tmp_path / "small.yml").write_text("simulate: {days: 40, sites: 2}")
    assert "built-in notebooks" in call(command, "run", "small.yml", "--only", "1", cwd=tmp_path)
    assert "Where did the values come from?" in page.read_text("utf-8")

    call(command, "copy", cwd=tmp_path)
    notebook = nbformat.read(path := tmp_path / "notebooks" / "01_data.ipynb", 4)
    notebook.cells[3:] = [nbformat.v4.new_code_cell("import helpers\nshow.text(f'{6 * 7} from `{helpers.__file__}`')")]
    nbformat.write(notebook, path)
    assert f"notebooks in {path.parent}" in call(command, "run", "small.yml", "--only", "1", cwd=tmp_path)
    assert f"42 from <code>{installed}/lib/" in page.read_text("utf-8")
    assert files_in(installed) == before


def test_installed_it_downloads_to_the_users_cache(installed, tmp_path):
    code = "from helpers.data import files; files.download = lambda _, folder: print(folder); files.dataset('beijing')"
    assert call(installed / "bin" / "python", "-c", code).strip() == str(pooch.os_cache("airstudy") / "beijing")


def test_installed_a_models_key_still_covers_its_code(installed):
    code = "from helpers.evaluation.run import Persistence, fingerprint; print(fingerprint(Persistence()))"
    assert call(installed / "bin" / "python", "-c", code).strip() == fingerprint(Persistence())


@pytest.mark.parametrize(("command", "advice"), [("lab", "`airstudy copy` first"), ("test", "in a checkout")])
def test_installed_a_command_that_cannot_work_says_so(installed, tmp_path, command, advice):
    (line,) = call(installed / "bin" / "airstudy", command, cwd=tmp_path, status=1).splitlines()
    assert advice in line


@pytest.fixture
def airstudy(tmp_path, monkeypatch):
    """The command, in an empty folder. The programs that it would start are listed in `started`."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    invoke.started = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "0")
    monkeypatch.setattr(cli.subprocess, "call", lambda command, **_: invoke.started.append(command))
    return invoke


@pytest.mark.parametrize("folder", ["notebooks", ".", "a/成 都", "../beside"])
def test_the_command_and_a_kernel_among_the_copies_agree(airstudy, tmp_path, monkeypatch, folder):
    (tmp_path / "made").mkdir()
    monkeypatch.chdir(tmp_path / "made")
    airstudy("copy", folder)
    home = (tmp_path / "made").rename(tmp_path / "moved") if folder != "../beside" else tmp_path / "made"
    for start in (home, copies := (home / folder).resolve()):
        monkeypatch.chdir(start)
        assert [each.path for each in notebooks()] == [copies / each.name for each in originals()]
        assert output_folder("simulated", None, None) == home / "out" / "simulated"
        airstudy("lab", "--no-browser")
        assert airstudy.started.pop()[-2:] == [str(copies), "--no-browser"]
        assert os.environ["JUPYTER_PREFER_ENV_PATH"] == "1"


def test_a_users_own_notebooks_are_neither_overwritten_nor_run(airstudy, tmp_path):
    (folder := tmp_path / "notebooks").mkdir()
    for name in ("01_foo", "01_data"):
        nbformat.write(nbformat.v4.new_notebook(), folder / f"{name}.ipynb")
    assert {each.path.parent for each in notebooks()} == {NOTEBOOKS} and not in_use()
    airstudy("copy")
    shutil.copy(edited := folder / "03_baselines.ipynb", folder / "03_baselines-Copy1.ipynb")
    edited.write_text(re.sub(r'(?<="copied_from_airstudy": )".*"', '"0.0.1"', edited.read_text("utf-8")), "utf-8")
    before = {path: path.read_bytes() for path in files_in(tmp_path)}
    assert "Copied 0 of" in airstudy("copy")
    assert {path: path.read_bytes() for path in files_in(tmp_path)} == before
    assert json.loads(before[folder / "01_data.ipynb"])["cells"] == []
    assert [each.path for each in choose([1, 3])] == [NOTEBOOKS / "01_data.ipynb", edited]
    assert re.search(r"built-in one is used: 01_data\.\n.*version other than .*: 03_baselines\.", "\n".join(in_use()))


def test_a_second_set_of_copies_does_not_replace_the_first(airstudy, tmp_path):
    airstudy("copy", "first")
    assert f"still names {tmp_path / 'first'}" in airstudy("copy", "second")
    assert notebooks()[0].path.parent == tmp_path / "first"


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("airstudy.toml", "notebooks = ", "airstudy.toml must hold"),
        ("airstudy.toml", "notebooks = 1\nout = 'out'", "airstudy.toml must hold"),
        ("airstudy.toml", "notebook = 'notebooks'\nout = 'out'", "airstudy.toml must hold"),
        ("airstudy.toml", "notebooks = 'gone'\nout = 'out'", "gone, which is not a folder"),
        ("notebooks/02_describe.ipynb", "<<<<<<< HEAD", "02_describe.ipynb can't be read"),
    ],
)
def test_a_damaged_workspace_gets_one_line(airstudy, tmp_path, file, text, cause):
    airstudy("copy")
    (tmp_path / file).write_text(text)
    for command in (["run", "simulated"], ["lab"]):
        (line,) = airstudy(*command, status=1).splitlines()
        assert cause in line


def test_copies_go_neither_over_a_file_nor_among_the_originals(airstudy, tmp_path):
    (tmp_path / "notebooks").write_text("mine")
    assert "is a file" in airstudy("copy", status=1)
    assert "holds the originals" in airstudy("copy", str(NOTEBOOKS), status=1)
    assert files_in(tmp_path) == {tmp_path / "notebooks"}


def test_further_arguments_reach_pytest_and_a_missing_tool_is_named(airstudy, monkeypatch):
    airstudy("test", "-k", "wheel", "--lf", "tests/test_install.py")
    assert airstudy.started[-1][2] == "pytest"
    assert airstudy.started[-1][-4:] == ["-k", "wheel", "--lf", "tests/test_install.py"]
    monkeypatch.setattr(cli, "find_spec", lambda name: name not in ("mypy", "jupyterlab"))
    assert "need mypy:" in airstudy("test", status=1) and "pip install jupyterlab" in airstudy("lab", status=1)


def names(requirements):
    return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}


PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
TO_RUN = names(PROJECT["dependencies"])
TO_DEVELOP = TO_RUN | names(PROJECT["optional-dependencies"]["dev"])


def imported(path):
    code = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        code = "\n".join("".join(cell["source"]) for cell in json.loads(code)["cells"] if cell["cell_type"] == "code")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    providers, lacking = packages_distributions(), []
    needed = [*(ROOT / "src").rglob("*.py"), *(each.path for each in choose([]))]
    for path in {*needed, *originals(), *Path(__file__).parent.glob("*.py")}:
        for module in set(imported(path)) - {"helpers", *sys.stdlib_module_names}:
            if not names(providers.get(module, [module])) & (TO_RUN if path in needed else TO_DEVELOP):
                lacking.append(f"{module} in {path.name}")
    assert not lacking


def test_conda_and_pip_install_the_same_libraries():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    listed = {re.sub(r"^py(?=torch)|-(cpu|base|core)$", "", name) for name in names(conda)} | names(pip["pip"])
    assert listed - {"python", "pip"} == TO_DEVELOP
