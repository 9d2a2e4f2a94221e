import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import product

import laspy
import numpy as np
import pyogrio
import pytest
import rasterio
from PIL import Image
from PIL.ExifTags import Base
from pyproj import Proj

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import angle_between, normal
from fracture_mapper.io.checkpoints import Checkpoints, digest
from fracture_mapper.io.clouds import open_cloud
from fracture_mapper.io.face_tags import recorded_face, recorded_frame
from fracture_mapper.io.photos import find_photos
from fracture_mapper.surfaces.cameras.placing import place
from tests.photos import Cliff, lens_of
from tests.slopes import SITE

pytest.importorskip("pycolmap", reason="needs the photos extra")

CLIFF, SIZE = Cliff(), (480, 360)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """Two rows of three photos, with exact GPS tags."""
    folder = tmp_path_factory.mktemp("photos") / "côte nord"
    return CLIFF.photograph(folder, across=3, size=SIZE, gps=True)


@pytest.fixture
def folder(truth):
    return truth.cameras[0].photo.parent


def untagged(truth, folder, numbers=range(6)):
    folder.mkdir()
    for number in numbers:
        photo = truth.cameras[number].photo
        Image.open(photo).save(folder / photo.name, quality=95)
    return folder


def table(path, cameras, places):
    rows = (f"{own.photo.name},{x},{y},{z}" for own, (x, y, z) in zip(cameras, places, strict=True))
    path.write_text("\n".join(["image,x,y,z", *rows]))
    return path


def sets_of(image, **options):
    result = image.with_suffix(".gpkg")
    summary = api.map(image, result, **options)
    meta, _, _, values = pyogrio.raw.read(result, layer="traces")
    traces = dict(zip(meta["fields"], values, strict=True))
    assert len(traces["length_m"]) > 3
    return summary, traces


def test_tagged_photos_give_a_true_cloud_and_a_face_that_maps(truth, folder, tmp_path):
    """From a shell, where anything that COLMAP printed would spoil the JSON."""
    cloud, ortho = tmp_path / "cliff.laz", tmp_path / "cliff.tif"
    command = ["reconstruct", folder, "-o", cloud, "--ortho", ortho, "--json"]
    run = subprocess.run(
        [sys.executable, "-m", "fracture_mapper", *command], capture_output=True, check=True
    )
    summary = json.loads(run.stdout)
    assert (run.stderr, summary["placed"], summary["crs"]) == (b"", 6, "EPSG:32633")
    assert summary["residual_m"] < 0.01
    assert np.median(CLIFF.misfit(laspy.read(cloud).xyz[::20] - SITE)) < 0.015
    with rasterio.open(tmp_path / "cliff_depth.tif") as depth:
        heights = depth.read(1)
        rows, columns = np.nonzero(np.isfinite(heights))
        on_face = np.column_stack([*depth.xy(rows, columns), heights[rows, columns]])
    assert np.median(CLIFF.misfit(recorded_frame(ortho).world(on_face) - SITE)) < 0.015
    assert np.isfinite(sets_of(ortho)[1]["dip_deg"]).any()


def test_control_points_far_from_the_meridian_give_a_face_from_true_north(truth, tmp_path):
    """The cliff dips due south on the grid, which there is 2.6° from true south."""
    origin, lines = np.array([650_000, 6_700_000, 40]), ["EPSG:32633"]
    x, y = np.array([(1.5, 1.2), (4.5, 1.0), (1.6, 3.2), (4.4, 3.0), (3, 2)]).T
    for point in np.column_stack([x, y, CLIFF.depth(x, y)]) @ CLIFF.axes:
        for camera in truth.cameras:
            if ((pixel := camera.pixels(point)) > 0).all() and (pixel < SIZE).all():
                lines.append(" ".join(map(str, [*origin + point, *pixel, camera.photo.name])))
    (gcp := tmp_path / "gcp_list.txt").write_text("\n".join(lines))
    folder, ortho = truth.cameras[0].photo.parent, tmp_path / "a.tif"
    summary = api.reconstruct(folder, tmp_path / "a.las", gcp=gcp, ortho=ortho, face="70/180")
    found = [[own[axis] for axis in "xyz"] for own in summary["positions"]] - origin
    np.testing.assert_allclose(found, [own.position for own in truth.cameras], atol=0.08)
    grid = Proj("EPSG:32633")
    convergence = grid.get_factors(*grid(*origin[:2], inverse=True)).meridian_convergence
    outward = recorded_frame(ortho).to_world[:, 2]
    assert angle_between(outward, normal(70, 180 - convergence)) < 0.01
    assert "GPS tags disagree" in " ".join(summary["warnings"])


@pytest.mark.parametrize("crs", ["EPSG:32633", None])
def test_a_plan_has_the_cameras_own_coordinates(truth, folder, tmp_path, crs):
    cameras = table(tmp_path / "a.csv", truth.cameras, [c.position + SITE for c in truth.cameras])
    rasters = {"ortho": tmp_path / "a.tif", "dsm": tmp_path / "dsm.tif"}
    api.reconstruct(folder, tmp_path / "a.laz", cameras=cameras, crs=crs, surface="plan", **rasters)
    with rasterio.open(rasters["dsm"]) as dsm, rasterio.open(rasters["ortho"]) as ortho:
        heights = dsm.read(1)
        rows, columns = np.nonzero(np.isfinite(heights))
        places = np.column_stack([*dsm.xy(rows, columns), heights[rows, columns]])
        assert ortho.bounds == pytest.approx(dsm.bounds, abs=1e-6)
    assert np.median(CLIFF.misfit(places - SITE)) < 0.04
    assert recorded_face(rasters["ortho"]) == (None if crs else "0/180")


def test_with_no_reference_there_are_no_metres_and_no_dips(truth, tmp_path):
    """In a folder as users have it, which the results also go into."""
    folder = untagged(truth, tmp_path / "photos")
    exif = Image.Exif()
    exif[Base.Orientation], exif[Base.Model] = 6, "Phone"
    turned = Image.open(folder / "photo_01.jpg").transpose(Image.Transpose.ROTATE_90)
    turned.save(folder / "photo_01.jpg", exif=exif, quality=95)
    lunch = np.random.default_rng(0).integers(0, 255, (36, 48, 3), np.uint8)
    Image.fromarray(lunch).resize(SIZE).save(folder / "lunch.PNG")
    rasters = {"ortho": folder / "a.tif", "dsm": folder / "dsm.tif"}
    summary = api.reconstruct(folder, folder / "a.laz", **rasters)
    assert (summary["placed"], summary["not_placed"]) == (6, ["lunch.PNG"])
    assert summary["dsm"] is summary["pixel_size_m"] is summary["dip_error_deg"] is None
    assert not open_cloud(folder / "a.laz").reference.scaled
    assert len(find_photos(Progress(), folder)) == 7
    traces = sets_of(rasters["ortho"])[1]
    assert np.isnan(traces["length_m"]).all()


def test_a_line_of_cameras_gives_metres_and_no_dips(tmp_path):
    cameras = [
        CLIFF.camera(tmp_path / "line" / f"{n}.jpg", lens_of(SIZE), (x, 2, 4.6), (1 + x / 1.5, 2))
        for n, x in enumerate((1.5, 2.5, 3.5, 4.5))
    ]
    CLIFF.take(cameras, gps=True, gps_error=0.01)
    summary = api.reconstruct(tmp_path / "line", tmp_path / "a.laz", ortho=tmp_path / "a.tif")
    assert summary["dip_error_deg"] is summary["face_dip_deg"] is None
    reference = open_cloud(tmp_path / "a.laz").reference
    assert (reference.scaled, reference.oriented) == (True, False)
    traces = sets_of(tmp_path / "a.tif", dsm=summary["dsm"])[1]
    assert np.isfinite(traces["length_m"]).all()
    assert np.isnan(traces["dip_deg"]).all()
    with pytest.raises(OptionError, match="--face"):
        api.reconstruct(
            tmp_path / "line", tmp_path / "b.laz", dsm=tmp_path / "b.tif", face="70/180"
        )


def test_it_carries_on_after_a_cancel_but_never_from_stale_work(truth, tmp_path, cache):
    folder, cloud = untagged(truth, tmp_path / "photos", range(3)), tmp_path / "out" / "a.laz"

    def run(until=None):
        labels = set()

        def listen(fraction, label):
            labels.add(label)
            if label == until:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt) if until else nullcontext():
            api.reconstruct(folder, cloud, progress=listen, overwrite=True)
        return labels

    run(until="Placing the cameras")
    assert "Placing the cameras" in run(until="Fusing the points")
    assert not list(cloud.parent.iterdir())
    assert "Placing the cameras" not in run()
    resumed = cloud.read_bytes()
    shutil.rmtree(cache / "reconstructions" / digest(folder))
    run()
    assert cloud.read_bytes() == resumed
    before = (folder / "photo_00.jpg").stat()
    Image.open(truth.cameras[4].photo).save(folder / "photo_00.jpg")
    os.utime(folder / "photo_00.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Placing the cameras" in run(until="Adjusting the cameras")


def test_the_signal_that_cancels_is_not_taken_for_a_crash():
    script = (
        "import signal; signal.signal(signal.SIGTERM, lambda *_: print('cancelled'));"
        "import fracture_mapper.commands.reconstruct; signal.raise_signal(signal.SIGTERM)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True)
    assert run.stdout == "cancelled\n"


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ([((x, 2, 1.5), (x, 2)) for x in (0.9, 3, 5.1)], "overlap too little, and .* connect"),
        ([((3, 2, 3), (x, 2)) for x in (2.2, 2.7, 3.2, 3.7)], "one spot"),
    ],
)
def test_photos_that_give_no_depth_are_refused(tmp_path, views, cause):
    lens = lens_of((320, 240))
    CLIFF.take([CLIFF.camera(tmp_path / f"{n}.jpg", lens, *own) for n, own in enumerate(views)])
    with pytest.raises(InputError, match=cause):
        api.reconstruct(tmp_path, tmp_path / "a.laz")


def test_untagged_photos_at_two_zooms_get_their_own_lenses(tmp_path):
    lenses = [replace(lens_of(SIZE), focal=focal) for focal in (480.0, 670.0)]
    cameras = [
        CLIFF.camera(
            tmp_path / f"{n}.jpg", lenses[n % 2], (x, y, 4.6), (1 + x / 1.5, 0.7 + y / 1.5)
        )
        for n, (y, x) in enumerate(product((1.4, 2.6), (2, 3, 4)))
    ]
    for camera in CLIFF.take(cameras).cameras:
        Image.open(camera.photo).save(camera.photo, quality=95)
    from fracture_mapper.surfaces.cameras.solving import solve

    photos = find_photos(Progress(), tmp_path)
    tied = solve(Progress(), tmp_path, photos, Checkpoints(tmp_path), tmp_path)
    found = place(Progress(), tied, photos, None).scene.cameras
    focals = np.array([camera.lens.focal for camera in found])
    np.testing.assert_allclose(focals[1::2] / focals[::2], 670 / 480, rtol=0.08)
