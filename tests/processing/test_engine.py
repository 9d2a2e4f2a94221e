import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingException

from fracture_mapper.processing.child import clean_environment
from tests.processing.helpers import ENGINE, ROOT, Task, rows, run, wait_until

VARIABLE = "FRACTURE_MAPPER_PYTHON"


@pytest.fixture(scope="module")
def huge(image, tmp_path_factory):
    """A raster that takes minutes to map and no room on disk."""
    path = tmp_path_factory.mktemp("huge") / "huge.vrt"
    gdal.Translate(str(path), str(image), width=40_000, height=40_000)
    return path


def start(huge, folder):
    """A long run that has begun to write, and its worker's process id."""
    (folder / "p.tif").write_text("an earlier result")
    task = Task("detect", INPUT=huge, OUTPUT=folder / "p.tif")
    wait_until(lambda: task.feedback.progress() > 0)
    (scratch,) = folder.glob(".partial-*")
    return task, int(scratch.name.split("-")[1])


def assert_nothing_is_left(folder, pid):
    assert [(p.name, p.read_text()) for p in folder.iterdir()] == [("p.tif", "an earlier result")]
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.parametrize("is_stuck", [False, True])
def test_cancel_answers_within_two_seconds(is_stuck, huge, tmp_path):
    task, pid = start(huge, tmp_path)
    if is_stuck:
        os.kill(pid, signal.SIGSTOP)
    asked = time.monotonic()
    task.feedback.cancel()
    task.wait()
    assert time.monotonic() - asked < 2
    assert "Cancelled" in task.feedback.textLog()
    assert_nothing_is_left(tmp_path, pid)


def test_a_killed_engine_is_called_a_crash(huge, tmp_path):
    task, pid = start(huge, tmp_path)
    os.kill(pid, signal.SIGKILL)
    assert not task.wait().succeeded
    assert "The engine crashed (signal 9" in task.feedback.textLog()
    assert_nothing_is_left(tmp_path, pid)


def test_the_worker_tidies_up_and_stops_when_qgis_goes_away(huge, tmp_path):
    request = {"operation": "detect", "values": {"image": str(huge), "output": f"{tmp_path}/p.tif"}}
    command = [ENGINE, "-P", ROOT / "fracture_mapper" / "worker.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=clean_environment(), text=True, **pipes) as worker:
        print(json.dumps(request), file=worker.stdin, flush=True)
        assert any(json.loads(line).get("fraction") for line in worker.stdout)
    assert worker.returncode == 130
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("python", "cause"),
    [("/absent/python", "No such file"), (sys.executable, "No module named")],
    ids=["missing", "without the libraries"],
)
def test_a_python_that_cannot_be_the_engine_is_named(python, cause, monkeypatch):
    monkeypatch.setenv(VARIABLE, python)
    with pytest.raises(QgsProcessingException, match=f"could not start with {python} .*{cause}"):
        run("doctor")


def test_without_an_engine_an_algorithm_says_what_to_do(monkeypatch):
    monkeypatch.delenv(VARIABLE)
    algorithm = QgsApplication.processingRegistry().algorithmById("fracturemapper:doctor")
    can_run, reason = algorithm.canExecute()
    assert not can_run
    assert "Install the engine" in reason
    with pytest.raises(QgsProcessingException, match="not installed yet"):
        run("doctor")


def test_bad_input_gives_the_engines_own_sentence(image, tmp_path):
    cut = tmp_path / "cut.tif"
    cut.write_bytes(image.read_bytes()[:100_000])
    with pytest.raises(QgsProcessingException, match=r"cut\.tif is truncated"):
        run("map", INPUT=cut, OUTPUT=tmp_path / "map.gpkg")
    assert not (tmp_path / "map.gpkg").exists()


def test_a_message_calls_an_option_what_the_dialog_does(result, tmp_path):
    with pytest.raises(QgsProcessingException, match="“Slope") as refusal:
        run("kinematics", INPUT=result, SLOPE="steep", OUTPUT=tmp_path / "screened.gpkg")
    assert "--slope" not in str(refusal.value)


def test_the_engine_gets_nothing_of_qgis_but_keeps_the_users_settings(monkeypatch):
    libraries = str(Path(sys.prefix, "lib"))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join([libraries, "/opt/cuda/lib64"]))
    monkeypatch.setenv("PYTHONEXECUTABLE", sys.executable)
    monkeypatch.setenv("HTTPS_PROXY", "http://localhost:3128")
    before = dict(os.environ)
    environment = clean_environment()
    assert environment["LD_LIBRARY_PATH"] == "/opt/cuda/lib64"
    assert environment["HTTPS_PROXY"] == "http://localhost:3128"
    assert not [name for name in environment if name.startswith(("PYTHON", "PROJ_", "QT_"))]
    assert "GDAL_DATA" in before.keys() - environment.keys()
    assert os.environ == before


def test_of_two_runs_to_one_geopackage_neither_loses_the_others_layers(result):
    names = {"intensity": "intensity", "scanline": "scanline_log"}
    tasks = {name: Task(name, INPUT=result, OUTPUT=result) for name in names}
    assert any([task.wait().succeeded for task in tasks.values()])  # noqa: C419 (waits for both)
    for name, task in tasks.items():
        if task.succeeded:
            assert rows(result, names[name])
        else:
            assert "slope.gpkg" in task.feedback.textLog()
    assert len(rows(result, "traces")) == 6
