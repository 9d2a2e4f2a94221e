"""Every algorithm through *Run as Batch Process*, with each optional cell left as it comes."""

import subprocess
import sys
from pathlib import Path

import pytest
from osgeo import gdal
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QTextEdit

from fracture_mapper.operations import OPERATIONS
from tests.processing.helpers import (
    ENGINE,
    ROOT,
    line,
    open_layer,
    rows,
    wait_until,
    write_rock,
    write_wall,
)

# The cells that a user has to fill. A value that names one of the inputs stands for it.
ROWS = {
    "map": {"INPUT": "image", "OUTPUT": "a.gpkg"},
    "detect": {"INPUT": "image", "OUTPUT": "a.tif"},
    "trace": {"INPUT": "mask", "OUTPUT": "a.gpkg"},
    "follow": {"INPUT": "rough", "IMAGE": "image", "OUTPUT": "a.gpkg"},
    "analyse": {"INPUT": "result", "OUTPUT": "a.gpkg"},
    "intensity": {"INPUT": "result", "OUTPUT": "a.gpkg"},
    "scanline": {"INPUT": "result", "OUTPUT": "a.gpkg"},
    "kinematics": {"INPUT": "result", "SLOPE": "60/180", "JOINTS": "45/180", "OUTPUT": "a.gpkg"},
    "report": {"INPUT": "result", "OUTPUT": "a.html"},
    "sheet": {"INPUT": "result", "OUTPUT": "a.pdf"},
    "export": {"INPUT": "result", "OUTPUT": "a.csv"},
    "reconstruct": {"INPUT": "photos", "OUTPUT": "a.laz"},
    "facets": {"INPUT": "cloud", "OUTPUT": "a.gpkg"},
    "face-ortho": {"INPUT": "cloud", "OUTPUT": "a.tif"},
    "rectify": {
        "INPUT": "image",
        "CORNERS": "10,10 110,15 110,105 10,110",
        "WIDTH": 1,
        "HEIGHT": 1,
        "OUTPUT": "a.tif",
    },
    "train": {"FOLDER": "labelled", "RECIPE": "recipe", "MODEL": "msem-light", "OUTPUT": "a.onnx"},
    "evaluate": {"FOLDER": "labelled"},
    "compare": {"FOLDER": "labelled", "RECIPE": "recipe", "NETWORKS": "lraspp", "OUTPUT": "a.csv"},
    "enhance": {"INPUT": "image", "OUTPUT": "a.tif"},
    "segments": {"INPUT": "mask", "OUTPUT": "a.gpkg"},
    "tips": {"INPUT": ["mask"], "OUTPUT": "a.gpkg"},
    "demo": {"IMAGE": "image", "OUTPUT": "a"},
    "doctor": {},
}
QUICK = "pretrained = false\nsteps = 1\nbatch = 2\ncrop = 64\nholdout = 0.5"
PHOTOGRAPH = """import pathlib, sys; sys.path.insert(0, sys.argv[1]); from tests.photos import Cliff
Cliff().photograph(pathlib.Path(sys.argv[2]), across=3, rows=1, size=(400, 300))"""
_dialogs = []  # QGIS may still signal to one that Python would have freed


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, analysed):
    folder = tmp_path_factory.mktemp("batch")
    image, mask = write_rock(folder / "rock.tif", 128), folder / "mask.tif"
    dark = gdal.Translate(str(mask), str(image), bandList=[2])
    dark.GetRasterBand(1).WriteArray((dark.ReadAsArray() < 90) * 255)
    del dark
    for part, source in (("images", image), ("masks", mask)):
        (folder / "labelled" / part).mkdir(parents=True)
        for name, top in (("north", 0), ("south", 64)):  # frames that overlap are one scene
            half = folder / "labelled" / part / f"{name}.png"
            gdal.Translate(str(half), str(source), srcWin=[0, top, 128, 64])
    (folder / "labelled" / "scenes.csv").write_text("name,scene\nnorth,a\nsouth,b\n")
    (folder / "quick.toml").write_text(QUICK)
    (folder / "rough.csv").write_text(f'WKT,name\n"{line(0.9, -0.1, 0.9, -1.1)}",a\n')
    gdal.VectorTranslate(
        str(folder / "rough.gpkg"),
        str(folder / "rough.csv"),
        dstSRS="EPSG:32633",
        reproject=False,
        geometryType="LINESTRING",
    )
    files = {"image": image, "mask": mask, "result": analysed, "labelled": folder / "labelled"}
    files |= {"cloud": write_wall(folder / "wall.ply", 3000), "recipe": folder / "quick.toml"}
    files["rough"] = folder / "rough.gpkg"
    files["photos"] = folder / "photos"
    subprocess.run([ENGINE, "-I", "-c", PHOTOGRAPH, ROOT, files["photos"]], check=True)
    return {name: str(path) for name, path in files.items()}


@pytest.fixture(autouse=True)
def no_python_error(monkeypatch):
    """QGIS would show one in a window. With no hook for it, Qt ends the process."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    yield
    assert not errors


def batch(name, *table, load=False):
    """Fill in the real dialog, press Run, and return its log."""
    registry = QgsApplication.processingRegistry()
    algorithm = registry.createAlgorithmById(f"fracturemapper:{name.replace('-', '')}")
    dialog = BatchAlgorithmDialog(algorithm)
    _dialogs.append(dialog)
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(load)
    panel.addRow(len(table) - panel.batchRowCount())
    for row, cells in enumerate(table):
        for key, value in cells.items():
            column = panel.parameter_to_column[key]
            if wrapper := panel.wrappers[row][column]:
                wrapper.setParameterValue(value, dialog.processingContext())
            else:
                panel.tblParameters.cellWidget(row + 1, column).setValue(value)
    dialog.runButton().click()
    assert not [item.text() for item in dialog.messageBar().items()]
    log = dialog.findChild(QTextEdit, "txtLog")
    wait_until(lambda: "Batch execution completed" in log.toPlainText())
    return log.toPlainText()


@pytest.mark.parametrize("name", [*OPERATIONS, "sheet"])
def test_each_algorithm_runs_with_its_optional_cells_blank(inputs, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    cells = {
        key: [inputs[one] for one in value] if isinstance(value, list) else inputs.get(value, value)
        for key, value in ROWS[name].items()
    }
    if "OUTPUT" in cells:
        cells["OUTPUT"] = str(tmp_path / cells["OUTPUT"])
    log = batch(name, cells)
    assert "correctly executed" in log, log
    assert "OUTPUT" not in cells or Path(cells["OUTPUT"]).exists()
    assert all(path.name.startswith("a") for path in tmp_path.iterdir())


def test_a_bad_row_stops_no_other_and_the_results_load(inputs, tmp_path, project):
    table = [{"INPUT": inputs["result"], "OUTPUT": str(tmp_path / f"{n}.gpkg")} for n in "abc"]
    table[1]["SETS"] = "nonsense"
    batch("analyse", *table, load=True)
    assert {group.name() for group in project.layerTreeRoot().findGroups()} == {"a", "c"}
    assert len(rows(tmp_path / "c.gpkg", "traces")) == 6
    assert not (tmp_path / "b.gpkg").exists()


def test_a_dialog_that_is_left_open_outlives_the_plugin(result, project, unload_plugin):
    """As in an upgrade. Its list of fields asks for the algorithm's id when the layers change."""
    batch("analyse", {"INPUT": open_layer(result, "traces"), "OUTPUT": str(result)})
    unload_plugin()
    assert _dialogs[-1].algorithm().provider() is None
    project.clear()
