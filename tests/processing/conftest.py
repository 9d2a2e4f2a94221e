"""These tests run in QGIS's own Python (`make test-qgis`), with .venv as the engine."""

import os
import sys
import tempfile

import pytest

import fracture_mapper
from tests.processing import helpers

_STATUS = pytest.StashKey()
_kept_to_the_end = []  # the application, and each plugin that has been loaded
_profiles = tempfile.TemporaryDirectory()
os.environ["QGIS_CUSTOM_CONFIG_PATH"] = _profiles.name
os.environ["GDAL_PAM_ENABLED"] = "NO"  # or QGIS leaves statistics beside the bundled sample
os.environ["FRACTURE_MAPPER_CACHE"] = f"{_profiles.name}/cache"
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["FRACTURE_MAPPER_PYTHON"] = str(helpers.ENGINE)


@pytest.fixture(scope="session", autouse=True)
def qgis():
    from processing.core.Processing import Processing
    from qgis.core import QgsApplication

    application = QgsApplication([], True, _profiles.name)
    application.initQgis()
    Processing.initialize()
    _kept_to_the_end.append(application)
    _load_plugin()


def _load_plugin():
    _kept_to_the_end.append(fracture_mapper.classFactory(None))
    _kept_to_the_end[-1].initProcessing()


@pytest.fixture
def unload_plugin(qgis):
    """To be called once. The plugin is loaded again after the test."""
    yield _kept_to_the_end[-1].unload
    _load_plugin()


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[_STATUS] = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """End at once: Python frees what is left of QGIS in any order, and some orders crash."""
    if _STATUS in config.stash:
        _profiles.cleanup()
        sys.stdout.flush()
        os._exit(config.stash[_STATUS])


@pytest.fixture(autouse=True)
def project(qgis):
    from qgis.core import QgsApplication, QgsProject

    yield QgsProject.instance()
    QgsApplication.taskManager().cancelAll()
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
