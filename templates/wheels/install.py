"""Installs wheels in the cell's home folder. It may first import them in a clean environment.

It runs on the cell's Python. The argument is a JSON file of settings.
"""

from __future__ import annotations

import configparser
import contextlib
import fnmatch
import json
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

RUN = Path("/opt/matrix/run")
SOURCE = Path("/cell/src")
os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
CLEAN = {
    **os.environ,
    "PYTHONUSERBASE": "/tmp/.matrix-clean",
    "PYTHONDONTWRITEBYTECODE": "1",
}
PIP = [sys.executable, "-m", "pip", "--no-cache-dir"]
# Packages that get into a wheel by accident, and that the source tree must go on supplying.
STRAYS = {"test", "tests", "docs", "examples", "benchmarks"}
NO_DRIVER = re.compile(
    r"libcuda\.so|libnvidia-\S+\.so|no NVIDIA driver|No CUDA GPUs|no CUDA-capable"
    r"|active drivers|driver version is insufficient|cudaErrorInsufficientDriver"
)


def pip(environment: dict[str, str], *words: str) -> str:
    done = subprocess.run(
        [*PIP, *words], env=environment, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout)
        sys.exit(1)
    return done.stdout


def key(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def others(environment: dict[str, str], wheels: list[str], *where: str) -> list[str]:
    own = {key(Path(wheel).name.split("-")[0]) for wheel in wheels}
    listed = pip(environment, "list", "--format=freeze", *where).split()
    return [line for line in listed if key(line.split("==")[0]) not in own]


def install(settings: dict[str, Any], environment: dict[str, str]) -> list[str]:
    """Gives the dependencies that it had to download."""
    wheels = settings["wheels"]
    locked = Path("/tmp/.matrix-locked.txt")
    locked.write_text(
        "\n".join(others(CLEAN, wheels, "--path=/opt/matrix/pip/site-packages"))
    )
    before = others(environment, wheels, "--user")
    words = ["install", "--user", "--no-compile", "--no-warn-script-location", *wheels]
    pip(environment, *words, "--no-deps", "--force-reinstall", "--no-index")
    source = "--only-binary=:all:" if settings["may_download"] else "--no-index"
    pip(environment, *words, source, f"--constraint={locked}")
    return [
        line for line in others(environment, wheels, "--user") if line not in before
    ]


def contents(wheel: str) -> tuple[list[str], list[str]]:
    """The outermost packages and modules, and the files of its extension modules."""
    modules: dict[tuple[str, ...], bool] = {}
    extensions = []
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            path = PurePosixPath(re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member))
            stem = path.name.split(".")[0]
            parts = (
                path.parent.parts if stem == "__init__" else (*path.parent.parts, stem)
            )
            is_stray = STRAYS.intersection(parts) and path.suffix == ".py"
            if not all(map(str.isidentifier, parts)) or is_stray or stem == "__main__":
                continue
            if path.suffix == ".py":
                modules[parts] = stem == "__init__" or len(parts) == 1
            elif path.suffix == ".so":
                code = archive.read(member)
                # Cython's compiled `__init__` has the package's name.
                is_module = any(
                    f"PyInit_{name}\0".encode() in code for name in (stem, *parts[-1:])
                )
                if is_module and not STRAYS.intersection(parts):
                    modules[parts] = True
                is_tagged = re.search(r"\.(cpython-|abi3)", path.name)
                # A library that is only loaded by its path has no such function at all.
                if is_tagged and not is_module and re.search(rb"\0PyInit_\w", code):
                    sys.exit(
                        f"error: {path} has no PyInit_{stem}, and cannot be imported"
                    )
                if is_module or is_tagged:
                    extensions.append(str(path))
    # Beside real packages, a loose file in a folder with no __init__.py is likelier to be data.
    outermost = [
        ".".join(parts)
        for parts, is_real in modules.items()
        if parts
        and (is_real or not any(modules.values()))
        and not any(parts[:end] in modules for end in range(1, len(parts)))
    ]
    return sorted(outermost), extensions


def commands(wheel: str) -> list[str]:
    """The modules that its console scripts start in."""
    listed = configparser.ConfigParser(delimiters="=", strict=False, interpolation=None)
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", member):
                listed.read_string(archive.read(member).decode())
    if not listed.has_section("console_scripts"):
        return []
    return [
        target.split(":")[0].strip() for target in listed["console_scripts"].values()
    ]


@contextlib.contextmanager
def emptied(folder: Path) -> Iterator[None]:
    entries = list(folder.iterdir())
    aside = Path(tempfile.mkdtemp(dir=folder))
    for entry in entries:
        # A mount cannot move.
        with contextlib.suppress(OSError):
            entry.rename(aside / entry.name)
    try:
        yield
    finally:
        for entry in list(aside.iterdir()):
            # An import may have made a cache of that name.
            shutil.rmtree(folder / entry.name, ignore_errors=True)
            entry.replace(folder / entry.name)
        aside.rmdir()


def try_import(
    ways: list[str], external: list[str], report: dict[str, list[str]]
) -> None:
    """One of these statements must succeed."""
    for statement in ways:
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", statement],
            env=CLEAN,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode == 0:
            print(statement, flush=True)
            return
    print(f"{statement}\n{done.stdout}", end="", flush=True)
    # A warning may speak of the driver too.
    error = done.stdout[done.stdout.find("Traceback") :]
    lacked = re.search(r"(\S+): cannot open shared object", error)
    if NO_DRIVER.search(error):
        report["need_driver"].append(statement)
    elif lacked and any(fnmatch.fnmatch(lacked[1], pattern) for pattern in external):
        report["notes"].append(f"`{statement}` was not tried, as it needs {lacked[1]}")
    else:
        sys.exit(f"`{statement}` fails in a clean environment")


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    os.chdir("/tmp")
    CLEAN.pop("PYTHONPATH", None)
    report: dict[str, list[str]] = {"need_driver": [], "notes": []}
    held = [contents(wheel) for wheel in settings["wheels"]]
    names = [name for packages, _ in held for name in packages]
    if settings["imports"]:
        unlocked = ", ".join(install(settings, CLEAN))
        if unlocked:
            report["notes"].append(
                f"the wheels need {unlocked}, which `pip` does not lock"
            )
        first = settings["frameworks"]
        scripts = [name for wheel in settings["wheels"] for name in commands(wheel)]
        with emptied(SOURCE), emptied(Path.home()):
            for name in names:
                try_import(
                    ["import " + ", ".join([*first, name])],
                    settings["external"],
                    report,
                )
            # Importing one may need an optional dependency, so it is only looked for.
            for name in scripts:
                find = f"import {', '.join([*first, 'importlib.util as u'])}; assert u.find_spec({name!r})"
                try_import([find], settings["external"], report)
            # A package may load these late, or hide that it cannot. One may need the package to
            # have loaded a library, and another may clash with what the package loads.
            for file in (file for _, files in held for file in files):
                load = f"ctypes.CDLL(site.USER_SITE + {'/' + file!r})"
                ways = [["ctypes", "site", *first, *more] for more in ([], names)]
                statements = [f"import {', '.join(way)}; {load}" for way in ways]
                try_import(statements, settings["external"], report)
        shutil.rmtree(CLEAN["PYTHONUSERBASE"])
    install(settings, dict(os.environ))
    if settings["imports"]:
        folder = Path(site.getusersitepackages())
        shutil.copyfile(
            RUN / "installed_first.py", folder / "_matrix_installed_first.py"
        )
        start = f"import _matrix_installed_first as it; it.claim({names!r})\n"
        (folder / "matrix-installed-first.pth").write_text(start)
    (RUN / "record/wheels.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main()
