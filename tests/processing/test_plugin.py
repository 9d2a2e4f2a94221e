"""The plugin as users get it, in an empty profile, through `qgis_process`."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from qgis.gui import QgsMessageBar

from fracture_mapper.processing import engine
from fracture_mapper.processing.plugin import Plugin
from scripts.package import stage
from tests.processing.helpers import ENGINE, ROOT, rows, wait_until


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("QGIS à moi") / "profiles" / "default" / "python" / "plugins"
    stage(folder)
    (folder / "rasterio.py").write_text("raise SystemExit('another plugin reached the engine')")
    qgis_process(folder, "plugins", "enable", "fracture_mapper")
    return folder


def qgis_process(plugins, *arguments):
    environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(plugins.parents[3])}
    ended = subprocess.run(
        ["qgis_process", *arguments], env=environment, cwd=plugins.parent, capture_output=True
    )
    assert ended.returncode == 0, ended.stderr.decode()
    return ended.stdout


def test_the_example_model_gives_what_map_does(plugins, image, tmp_path):
    whole, staged = tmp_path / "whole.gpkg", tmp_path / "staged.gpkg"
    values = (f"INPUT={image}", f"OUTPUT={whole}")
    printed = qgis_process(plugins, "run", "fracturemapper:map", "--json", "--", *values)
    model = plugins / "fracture_mapper" / "processing" / "map_in_stages.model3"
    values = (f"image={image}", f"result={staged}", f"report={tmp_path}/staged.html")
    qgis_process(plugins, "run", model, "--", *values)

    assert json.loads(printed)["results"]["TRACE_COUNT"] == len(rows(whole, "traces")) >= 4
    for table in ("traces", "sets", "nodes", "branches", "area"):
        assert rows(staged, table) == rows(whole, table)
    assert (tmp_path / "staged.html").stat().st_size > 10_000
    compiled = plugins.glob("fracture_mapper/commands/__pycache__/runner.*")
    assert list(compiled), "its own code was not run"


def test_a_sheet_needs_no_project(plugins, result):
    values = (f"INPUT={result}", f"OUTPUT={result.with_suffix('.pdf')}", "PAPER=A4")
    printed = qgis_process(plugins, "run", "fracturemapper:sheet", "--json", "--", *values)
    assert json.loads(printed)["results"]["SCALE"] == 60
    assert result.with_suffix(".pdf").stat().st_size > 50_000


def test_the_offer_to_install_goes_once_there_is_an_engine(monkeypatch):
    monkeypatch.delenv(engine.VARIABLE)
    bar = QgsMessageBar()
    Plugin(SimpleNamespace(messageBar=lambda: bar))._offer_installer(engine.problem())
    assert len(bar.items()) == 1
    monkeypatch.setenv(engine.VARIABLE, str(ENGINE))
    wait_until(lambda: not bar.items(), 30)


_MEASURING_AFTER_A_TASK = """
import os
from qgis.core import *
import fracture_mapper

application = QgsApplication([], False)
application.initQgis()
plugin = fracture_mapper.classFactory(None)
plugin.initProcessing()
task = QgsTask.fromFunction("What a writer of layers does", lambda _: QgsRenderContext())
application.taskManager().addTask(task)
while application.taskManager().countActiveTasks():
    application.processEvents()
application.taskManager().threadPool().waitForDone()
ground = QgsDistanceArea()
ground.setSourceCrs(QgsCoordinateReferenceSystem("EPSG:3857"), QgsCoordinateTransformContext())
ground.setEllipsoid("WGS84")
print(ground.measureLine(QgsPointXY(0, 0), QgsPointXY(100, 0)), flush=True)
os._exit(0)
"""


def test_a_scripts_first_task_does_not_take_the_ellipsoids_with_it():
    command = [sys.executable, "-c", _MEASURING_AFTER_A_TASK]
    assert float(subprocess.check_output(command, cwd=ROOT)) == pytest.approx(100)
