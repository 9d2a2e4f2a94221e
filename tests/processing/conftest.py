"""These tests run in QGIS's own Python (`make test-qgis`), with .venv as the engine."""

import gc
import os
import tempfile

import pytest

from tests.processing import helpers

_profiles = tempfile.TemporaryDirectory()
os.environ["QGIS_CUSTOM_CONFIG_PATH"] = _profiles.name
os.environ["GDAL_PAM_ENABLED"] = "NO"  # or QGIS leaves statistics beside the bundled sample
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["FRACTURE_MAPPER_PYTHON"] = str(helpers.ENGINE)


@pytest.fixture(scope="session", autouse=True)
def qgis():
    from processing.core.Processing import Processing
    from qgis.core import QgsApplication, QgsProject

    import fracture_mapper

    application = QgsApplication([], True, _profiles.name)
    application.initQgis()
    Processing.initialize()
    plugin = fracture_mapper.classFactory(None)
    plugin.initProcessing()
    yield application
    QgsProject.instance().clear()
    plugin.unload()
    gc.collect()  # a layer that outlives QGIS crashes the exit
    application.exitQgis()
    _profiles.cleanup()


@pytest.fixture(autouse=True)
def project(qgis):
    from qgis.core import QgsProject

    yield QgsProject.instance()
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return helpers.write_rock(tmp_path_factory.mktemp("rock") / "côte nord.tif")


@pytest.fixture(scope="session")
def analysed(tmp_path_factory, qgis):
    folder = tmp_path_factory.mktemp("analysed")
    helpers.run(
        "analyse", INPUT=helpers.write_lines(folder / "drawn.gpkg"), OUTPUT=folder / "a.gpkg"
    )
    return folder / "a.gpkg"


@pytest.fixture
def result(analysed, tmp_path):
    """A result of one's own: six traces, 34 m in all, in an area of 100 square metres."""
    path = tmp_path / "slope.gpkg"
    path.write_bytes(analysed.read_bytes())
    return path
