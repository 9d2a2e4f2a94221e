import numpy as np
import pytest
import rasterio

from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import angle_between
from fracture_mapper.io.heights import Heights
from fracture_mapper.surfaces.facets import facets_of_dsm, facets_of_points
from tests.blocky import Blocky

ROCK = Blocky(width=5, height=4)


def found_in(points):
    return facets_of_points(Progress(), np.array_split(points, 3))


def found_in_dsm(folder, slope, z, cell, rock=None):
    with rasterio.open(slope.write_dsm(folder / "dsm.tif", z, cell)) as dataset:
        heights = Heights(Progress(), dataset, Frame(None, tuple(slope.corner)), "m")
        return facets_of_dsm(Progress(), heights, rock)


def off_sets(poles, rock=ROCK):
    """The degrees from each pole to each set."""
    return angle_between(poles[:, None], rock.poles)


def test_faces_among_bushes_have_their_sets_poles():
    found = found_in(ROCK.cloud(40_000, bushes=4))
    off = off_sets(found.poles)
    assert off.min(axis=1).max() < 1
    assert np.bincount(off.argmin(axis=1)).min() >= 5


def test_a_dsm_gives_the_faces_that_it_sees(tmp_path):
    found = found_in_dsm(tmp_path, ROCK.slope, ROCK.depths(0.02), 0.02)
    off = off_sets(found.poles @ ROCK.slope.axes)
    assert off.min(axis=1).max() < 1
    assert np.bincount(off.argmin(axis=1)).min() >= 5
    assert found.areas @ found.poles[:, 2] == pytest.approx(ROCK.width * ROCK.height, rel=0.1)
