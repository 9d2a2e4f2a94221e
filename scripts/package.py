"""Builds the plugin zip and the wheel in dist/. The zip has only files that git tracks.

qgis-plugin-ci rewrites files in the repository that it packs, and knows nothing of training/. So
it is run in a throwaway repository that holds the plugin folder as users get it.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from fracture_mapper import __version__

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = "fracture_mapper"
MAX_ZIP_BYTES = 25_000_000
REQUIRED = ("__init__.py", "metadata.txt", "LICENSE")
FORBIDDEN_SUFFIXES = (".pyc", ".exe", ".dll", ".so", ".dylib", ".sh", ".bat")


def stage(folder: Path) -> Path:
    """Lay the plugin out in `folder`, with training/ and the licence inside it."""
    listing = ["git", "ls-files", "-z", PLUGIN, "training", "LICENSE"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        target = folder / PLUGIN / name.removeprefix(f"{PLUGIN}/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, target)
    return folder / PLUGIN


def build_zip(dist: Path) -> Path:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stage(folder)
        for source in (ROOT / "pyproject.toml", *ROOT.glob("CHANGELOG.md")):
            shutil.copy(source, folder)
        git = ["git", "-c", "user.name=build", "-c", "user.email=build@example.org"]
        for command in (
            [*git, "init", "--quiet"],
            [*git, "add", "--force", "."],
            [*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Stage"],
            [str(Path(sys.executable).with_name("qgis-plugin-ci")), "package", __version__],
        ):
            subprocess.run(command, cwd=folder, check=True)
        (archive,) = folder.glob("*.zip")
        return Path(shutil.move(archive, dist / archive.name))


def broken_rules(archive: Path) -> list[str]:
    """What the QGIS plugin repository would hold against a zip."""
    with zipfile.ZipFile(archive) as opened:
        entries = opened.infolist()
    names = {entry.filename for entry in entries}
    faults = [f"{name} is missing" for name in REQUIRED if f"{PLUGIN}/{name}" not in names]
    if (size := archive.stat().st_size) > MAX_ZIP_BYTES:
        faults.append(f"it has {size:,} bytes, and the limit is {MAX_ZIP_BYTES:,}")
    for entry in entries:
        if not entry.filename.startswith(f"{PLUGIN}/"):
            faults.append(f"{entry.filename} is outside the one top folder")
        if entry.filename.endswith(FORBIDDEN_SUFFIXES) or entry.external_attr >> 16 & 0o111:
            faults.append(f"{entry.filename} is a program")
    return faults


def main() -> None:
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    dist.mkdir()
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=ROOT, check=True
    )
    archive = build_zip(dist)
    if faults := broken_rules(archive):
        sys.exit(f"{archive} breaks the plugin repository's rules: {'; '.join(faults)}.")
    print(f"{archive.relative_to(ROOT)} ({archive.stat().st_size:,} bytes)")


if __name__ == "__main__":
    main()
