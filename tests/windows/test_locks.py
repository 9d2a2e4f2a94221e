"""Files that another program really has open."""

import shutil
import time
from types import SimpleNamespace

import pytest

from fracture_mapper import api
from fracture_mapper.core import publishing
from fracture_mapper.core.errors import InputError, OutputError
from fracture_mapper.core.job import Job
from tests.windows.helpers import NOTHING, READ, READ_AND_WRITE, contents, held


def replace_all(folder, result):
    with Job(overwrite=True) as job:
        shutil.copy(result, job.stage(folder / "a.gpkg"))
        for name in ("p.tif", "a.html", "new.csv"):
            job.stage(folder / name).write_text("new")


@pytest.mark.parametrize(
    ("name", "sharing"),
    [
        ("a.gpkg", NOTHING),
        ("a.gpkg", READ),
        ("p.tif", NOTHING),
        ("p.tif", READ_AND_WRITE),
        ("p.tif.ovr", READ_AND_WRITE),
        ("a.html", READ),
    ],
)
def test_a_held_output_is_named_and_no_other_changes(name, sharing, site, result, monkeypatch):
    monkeypatch.setattr(publishing, "_PATIENCE_S", 0.2)
    folder = result.parent
    for earlier in ("p.tif", "p.tif.ovr", "a.html"):
        (folder / earlier).write_text("earlier")
    before = contents(folder)
    named = name.removesuffix(".ovr")
    with held(folder / name, sharing), pytest.raises(OutputError, match=f"{named} .*close it"):
        replace_all(folder, site / "a.gpkg")
    assert contents(folder) == before


def test_a_virus_scanners_look_at_a_new_file_loses_no_work(tmp_path, monkeypatch):
    job = Job()
    staged = job.stage(tmp_path / "a.txt")
    staged.write_text("new")
    with held(staged, READ) as scanner, job:
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: scanner.communicate())
        monkeypatch.setattr(publishing, "time", clock)
    assert contents(tmp_path) == {"a.txt": b"new"}


@pytest.mark.parametrize("command", ["map", "analyse"])
def test_a_held_input_is_not_called_damaged(command, image, result, tmp_path):
    source = image if command == "map" else result
    with held(source, NOTHING), pytest.raises(InputError, match=f"{source.name} .*close it"):
        getattr(api, command)(source, tmp_path / "b.gpkg")
