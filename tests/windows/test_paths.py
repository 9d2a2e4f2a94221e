import shutil
import uuid
from pathlib import Path

import laspy
import numpy as np
import pye57
import pytest

from fracture_mapper import api
from fracture_mapper.core.errors import FractureMapperError, OutputError
from fracture_mapper.core.job import Job
from fracture_mapper.io.clouds import open_cloud
from fracture_mapper.results.result import read_result
from tests.windows.helpers import contents


@pytest.fixture
def share():
    folder = Path(r"\\server\share", uuid.uuid4().hex)
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("is_shared", "name"), [(False, "côte 岩!; 1"), (True, "côte 岩 #3 (50%)")]
)
def test_every_kind_of_file_is_written_and_read_back(is_shared, name, image, share, tmp_path):
    stem = (share if is_shared else tmp_path) / name / name
    stem.parent.mkdir()
    image = shutil.copy(image, f"{stem}.tif")
    mapped = api.map(image, f"{stem}.gpkg", probability=f"{stem} p.tif", report=f"{stem}.html")
    assert api.trace(f"{stem} p.tif", f"{stem} t.gpkg")["trace_count"] == mapped["trace_count"] > 0
    again = api.analyse(f"{stem}.gpkg", f"{stem}.gpkg", overwrite=True)
    assert again["p21"] == pytest.approx(mapped["p21"])
    assert name in Path(f"{stem}.html").read_text(encoding="utf-8")
    for ending in ("csv", "dxf"):
        api.export(f"{stem}.gpkg", f"{stem}.{ending}")
    assert not list(stem.parent.glob(".*"))


def write_laz(path, points):
    cloud = laspy.create(point_format=2)
    cloud.x, cloud.y, cloud.z = points.T
    cloud.write(path)


def write_e57(path, points):
    plain = path.with_name("plain.e57")
    with pye57.E57(str(plain), mode="w") as file:
        file.write_scan_raw(
            dict(zip(("cartesianX", "cartesianY", "cartesianZ"), points.T.copy(), strict=True))
        )
    plain.rename(path)


@pytest.mark.parametrize(("ending", "write"), [("laz", write_laz), ("e57", write_e57)])
def test_a_scan_is_read(ending, write, share):
    points = np.random.default_rng(0).uniform(0, 10, (500, 3))
    write(path := share / f"côte 岩.{ending}", points)
    read = np.vstack([chunk.xyz for chunk, _ in open_cloud(path).read()])
    assert read == pytest.approx(points, abs=0.01)


def test_a_result_finds_its_image_on_another_drive(image, result, share):
    api.analyse(result, share / "a.gpkg")
    assert read_result(Job(), share / "a.gpkg").file("image").samefile(image)


def test_an_input_is_not_replaced_under_another_spelling(image):
    with pytest.raises(OutputError, match="is both"):
        api.detect(image, str(image).upper(), overwrite=True)


@pytest.mark.parametrize(
    "name", ["what?.gpkg", "10:30.gpkg", "a|b/a.gpkg", "aux.gpkg", "end./a.gpkg"]
)
def test_a_name_that_windows_forbids_is_refused_before_the_work(name, image, tmp_path):
    seen = []
    with pytest.raises(FractureMapperError, match="Windows"):
        api.map(image, f"{tmp_path}/{name}", progress=lambda *news: seen.append(news))
    assert not seen
    assert contents(tmp_path).keys() == {image.name}
