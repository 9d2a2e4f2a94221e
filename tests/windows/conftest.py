"""These tests run in Windows' Python under Wine (`make test-windows`).

QGIS is not there, so the three names that the plugin's end of the protocol takes from it are made
up. All else is real.
"""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fracture_mapper import api
from tests.files import drawn_rock, write_raster
from tests.windows.helpers import Feedback, Refusal

if sys.platform == "win32":
    sys.modules["qgis.core"] = SimpleNamespace(
        QgsApplication=None, QgsProcessingException=Refusal, QgsProcessingFeedback=Feedback
    )
else:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    image = write_raster(folder / "rock.tif", drawn_rock(200, count=4)[0])
    api.map(image, folder / "a.gpkg", cover="none")
    return folder


@pytest.fixture
def image(site, tmp_path):
    return Path(shutil.copy2(site / "rock.tif", tmp_path))


@pytest.fixture
def result(site, image, tmp_path):
    return Path(shutil.copy(site / "a.gpkg", tmp_path))
