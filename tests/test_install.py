"""Installs the package away from the checkout, and runs the main job there."""

import os
import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.install


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(("source", "python"), [("wheel", "313"), ("git", "312"), ("wheel", None)])
def test_the_main_job_runs_where_it_is_installed(source, python, root, data, credit, tmp_path):
    package = f"git+{root.as_uri()}"
    if source == "wheel":
        # uv builds the wheel from the source distribution, which tests that too.
        run("uv", "build", "--out-dir", tmp_path, root)
        (package,) = tmp_path.glob("*.whl")
    interpreter = os.environ[f"TREERULES_TEST_PYTHON{python}"] if python else sys.executable
    run("uv", "venv", "--python", interpreter, tmp_path / "env")
    run("uv", "pip", "install", "--python", tmp_path / "env", package)
    if python is None:
        # Permissions do not stop root, but a file in the place of each cache folder does.
        for folder in (tmp_path / "env").glob("lib/*/site-packages/treerules/*/"):
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            (folder / "__pycache__").touch()
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def treerules(*arguments):
        return run(
            tmp_path / "env" / "bin" / "treerules", *arguments, cwd=tmp_path, env=os.environ | home
        )

    learn = ("learn", data / "credit.csv", "--target", "risk")
    assert "compiling" in treerules(*learn, "-o", "m.rules").stderr
    again = treerules(*learn)
    assert "compiling" not in again.stderr
    assert again.stdout == credit.to_text()
    assert treerules("verify", "m.rules").stdout.count("ok") == 3
    assert "<svg" in treerules("report", "m.rules").stdout
    assert (tmp_path / "cache").exists() == (python is None)


def test_the_readme_starts_on_the_python_of_the_system(root, credit, tmp_path):
    """Debian's refuses `pip install` into its own packages."""
    clone = tmp_path / "clone"
    run("git", "clone", root, clone)
    script = re.search(r"```sh\n(.*?)```", (clone / "README.md").read_text("utf-8"), re.DOTALL)[1]
    first = next(line for line in script.splitlines() if not line.startswith("#"))
    own = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    own |= {"PATH": "/usr/bin:/bin", "UV_PYTHON_PREFERENCE": "only-system"}
    assert run("sh", "-c", first, cwd=clone, env=own).stdout == credit.to_text()
    assert re.search(r"home = (/usr)?/bin\n", (clone / ".venv" / "pyvenv.cfg").read_text())
    installed = {path.name for path in clone.glob(".venv/lib/*/site-packages/*")}
    assert "numba" in installed
    assert not installed & {"pytest", "mypy", "ruff", "pandas", "sklearn", "matplotlib"}
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""
