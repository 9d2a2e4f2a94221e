import shutil
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from fracture_mapper.processing import engine, installer
from tests.processing.helpers import ENGINE, ROOT, Task, run, wait_until


@pytest.fixture(autouse=True)
def no_engine(monkeypatch):
    monkeypatch.delenv(engine.VARIABLE)
    yield
    shutil.rmtree(engine.home(), ignore_errors=True)


def test_an_interrupted_install_is_simply_run_again():
    interrupted = Task("installengine")
    wait_until(lambda: list(engine.home().glob("env-*/pyvenv.cfg")) or interrupted.outputs)
    interrupted.feedback.cancel()
    assert not interrupted.wait().succeeded
    assert "not installed yet" in engine.problem()
    left_by_a_power_cut = engine.home() / "env-unfinished"
    left_by_a_power_cut.mkdir()

    python = Path(run("installengine")["OUTPUT"])

    assert engine.python() == python
    assert [python.parents[1]] == list(engine.home().glob("env-*"))
    assert not python.is_relative_to(ROOT / "fracture_mapper")
    libraries = {path.name for path in python.parents[1].glob("lib/*/site-packages/*")}
    assert "openvino" in libraries
    assert not libraries & {"torch", "openvino_telemetry", "fracture_mapper"}


def test_an_existing_python_is_adopted_only_if_it_can_map():
    with pytest.raises(QgsProcessingException, match="No module named"):
        run("installengine", PYTHON=sys.executable)
    assert engine.problem()
    run("installengine", PYTHON=ENGINE)
    assert engine.python() == ENGINE


def test_an_upgrade_with_other_libraries_asks_for_a_new_install(monkeypatch, tmp_path):
    engine.register(ENGINE, "engine.txt")
    assert not engine.problem()
    (tmp_path / "engine.txt").write_text("numpy==9.9")
    monkeypatch.setattr(engine, "REQUIREMENTS", tmp_path)
    assert "needs other libraries" in engine.problem()


def test_the_macos_bundles_python_is_started_through_its_wrapper(monkeypatch, tmp_path):
    programs = tmp_path / "QGIS.app" / "Contents" / "MacOS"
    programs.mkdir(parents=True)
    for name in ("QGIS", "python", "python{}.{}".format(*sys.version_info)):
        (programs / name).touch(0o755)
    monkeypatch.setattr(sys, "executable", str(programs / "QGIS"))
    monkeypatch.setattr(sys, "prefix", str(programs.with_name("Frameworks")))
    assert installer._qgis_python() == str(programs / "python")
