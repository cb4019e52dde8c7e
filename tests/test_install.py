"""Install linzoo as a user would, away from the checkout, and run it there."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[1]
UV = shutil.which("uv") or "uv"

PROBE = """
import importlib.metadata, json, pathlib, linzoo
folder = pathlib.Path(linzoo.__file__).parent
owners = importlib.metadata.packages_distributions()
names = [name for name in owners if "linzoo" in owners[name]]
print(json.dumps({"folder": str(folder), "names": names}))
"""


def run(*command, cwd, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def interpreter(version):
    found = subprocess.run(
        [UV, "python", "find", "--no-project", "--system", version], capture_output=True, text=True
    )
    # pyenv's shims hide every version but the active one, and that depends on the folder.
    versions = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    candidates = [*versions.glob(f"{version}.*/bin/python"), *found.stdout.splitlines()]
    if not candidates:
        pytest.skip(f"Python {version} is not installed")
    return candidates[0]


def bound_by_permissions():
    """A command prefix. Root ignores file modes unless it gives up the capability to."""
    if os.geteuid():
        return []
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/")}
    metadata = {name for name in names if ".dist-info/" in name}
    source = ROOT / "src"
    expected = {
        path.relative_to(source).as_posix()
        for path in (source / "linzoo").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert names - metadata == expected
    assert {
        "linzoo/py.typed",
        "linzoo/reports/templates/report.html",
        "linzoo/data/examples/diabetes.csv",
        "linzoo/data/examples/CREDITS.md",
    } <= names
    assert any(name.endswith("/LICENSE") for name in metadata)


@pytest.mark.parametrize(
    ("version", "source", "read_only"),
    [
        ("3.12", "wheel", True),
        ("3.12", "git", False),
        ("3.13", "wheel", False),
        ("3.13", "git", True),
    ],
)
def test_an_installed_copy_fits_and_reports(wheel, tmp_path, version, source, read_only):
    """The git URL gives the last commit, and the wheel the working tree."""
    venv, home = tmp_path / "venv", tmp_path / "home"
    python, linzoo = venv / "bin" / "python", venv / "bin" / "linzoo"
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--python", interpreter(version), venv, cwd=tmp_path)
    run(UV, "pip", "install", "--python", python, requirement, cwd=tmp_path)

    home.mkdir()
    user = {"cwd": home, "env": {"HOME": str(home), "PATH": os.defpath}}
    installed = json.loads(run(python, "-c", PROBE, **user))
    package = Path(installed["folder"])
    assert package.is_relative_to(venv / "lib" / f"python{version}")
    assert installed["names"] == ["linzoo"]

    prefix = bound_by_permissions() if read_only else []
    if read_only:
        run("chmod", "-R", "a-w", package, cwd=tmp_path)
        attempt = [*prefix, "touch", package / "analytic" / "written"]
        assert b"denied" in subprocess.run(attempt, capture_output=True, **user).stderr

    def fit(*arguments):
        return json.loads(run(*prefix, linzoo, "fit", *arguments, "--seed=1", "--json", **user))

    selected = fit("example:diabetes", "progression ~ .", "--report=diabetes.html")
    assert (selected["method"], selected["n_obs"]) == ("exact", 442)
    assert selected["inclusion"]["bmi"] > 0.99 > 0.5 > selected["inclusion"]["age"]
    assert "can be trusted" in (home / "diabetes.html").read_text(encoding="utf-8")

    single = ("example:oxygen", "uptake ~ aerobic + age", "--model=semi-conjugate")
    exact, sampled = fit(*single), fit(*single, "--method=nuts")
    assert (sampled["method"], sampled["converged"]) == ("nuts", True)
    for name, row in sampled["summary"].items():
        assert abs(row["mean"] - exact["summary"][name]["mean"]) < 4.5 * row["mcse"]
