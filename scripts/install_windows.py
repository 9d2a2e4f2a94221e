"""Installs Windows' Python from conda-forge, and a Wine to run it in, for the tests.

Usage: install_windows.py FOLDER. Afterwards `FOLDER/run PROGRAM ARGUMENTS` runs a Windows program,
and FOLDER/engine is an empty environment such as the installer makes.
"""

import asyncio
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from rattler import Platform, install, solve

PYTHON = "python 3.11.*"  # later ones ask WMI about the system, which crashes Wine 8
# No Mono, browser, menus or debugger. Wine's C runtime lacks functions that NumPy calls, and its
# C++ runtime would hide that a new Windows has none.
OVERRIDES = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b;msvcp140=n"
# Code in Rust, such as the reader of LAZ, takes random bytes from a library that Wine 8 lacks.
RANDOM_BYTES = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
LAUNCHER = """#!/usr/bin/env bash
set -o pipefail
export WINEPREFIX={prefix} WINEPATH={path} WINEDLLOVERRIDES={overrides}
export WINEDEBUG=-all LC_ALL=C.UTF-8
unset DISPLAY PYTHONPATH TMPDIR
# Python starts only if all three streams are pipes. Nothing may stay behind to hold them open.
: | {{ timeout 1200 wine "$@"; status=$?; wineserver -k; wineserver -w; exit $status; }} 2>&1 | cat
"""


async def install_python(folder: Path) -> None:
    records = await solve(["conda-forge"], [PYTHON], platforms=["win-64", "noarch"])
    await install(records, folder, platform=Platform("win-64"), show_progress=False)
    for library in folder.rglob("msvcp140*.dll"):  # the Pythons that users get have none
        library.unlink()


def write_launcher(folder: Path) -> Path:
    python = f"Z:{folder / 'python'}"
    settings = {
        "prefix": str(folder / "wine"),
        "path": f"{python};{python}/Library/bin".replace("/", "\\"),
        "overrides": OVERRIDES,
    }
    launcher = folder / "run"
    launcher.write_text(LAUNCHER.format(**{k: shlex.quote(v) for k, v in settings.items()}))
    launcher.chmod(0o755)
    return launcher


def add_random_bytes(folder: Path) -> None:
    exports = folder / "random.def"
    exports.write_text(RANDOM_BYTES)
    library = folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        subprocess.check_call(["ld", "-mi386pep", "--shared", "-e0", "-o", library, exports])


def add_places(folder: Path) -> None:
    """A network share, and the same engine as it would lie in the profile of José 岩."""
    (folder / "wine/dosdevices/unc/server/share").mkdir(parents=True)
    (folder / "wine/drive_c/users/José 岩").symlink_to(folder / "engine")


def main(folder: Path) -> None:
    if not shutil.which("wine"):
        sys.exit("These tests need Wine: apt-get install wine wine64 binutils")
    shutil.rmtree(folder, ignore_errors=True)
    asyncio.run(install_python(folder / "python"))
    run = write_launcher(folder)
    subprocess.check_call([run, "winecfg", "-v", "win10"])
    add_random_bytes(folder)
    add_places(folder)
    create = ["-m", "venv", "--without-pip", f"Z:{folder / 'engine'}"]
    subprocess.check_call([run, folder / "python/python.exe", *create])


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
