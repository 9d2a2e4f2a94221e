"""Installs QGIS from conda-forge for the tests, with no conda needed.

Usage: install_qgis.py FOLDER VERSION. Afterwards `FOLDER/run COMMAND` runs a command there.
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve
from rattler.shell import ActivationVariables, PathModificationBehavior, Shell, activate

PYTHON_OF = {"3.44": "3.12", "3.40": "3.11"}


async def create(folder: Path, version: str) -> None:
    wanted = [f"qgis {version}.*", f"python {PYTHON_OF[version]}.*", "pip", "pytest"]
    records = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=sys.stderr.isatty())


def write_launcher(folder: Path) -> None:
    variables = ActivationVariables(path_modification_behavior=PathModificationBehavior.Prepend)
    launcher = folder / "run"
    activation = activate(folder, variables, Shell.bash).script
    launcher.write_text(f'#!/usr/bin/env bash\n{activation}\nexec "$@"\n')
    launcher.chmod(0o755)


if __name__ == "__main__":
    prefix = Path(sys.argv[1]).absolute()
    asyncio.run(create(prefix, sys.argv[2]))
    write_launcher(prefix)
