from dataclasses import replace

import numpy as np
import pytest
import rasterio
import trimesh
from PIL import Image

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.face_tags import recorded_frame
from tests.commands.test_face_ortho import face_of, project, world_points
from tests.meshes import sheet, write_obj, write_ply_mesh, write_texture
from tests.slopes import SITE, Slope, apart, flat
from tests.tunnels import Horseshoe

WALL = Slope(flat, (70, 140))
PICTURE = np.random.default_rng(0).integers(0, 256, (150, 200, 3), np.uint8)  # of 2 cm pixels
HALVES = [sheet(WALL, 6, 5, (0, 0.5)), sheet(WALL, 2, 2, (0.5, 1))]
NAMES = ["left half.png", "Right.PNG"]
ELSEWHERE = [rf"-s 1 1 1 C:\x\{name}" for name in NAMES]


@pytest.fixture
def folder(tmp_path):
    write_texture(tmp_path / "left half.png", PICTURE[:, :100])
    write_texture(tmp_path / "right.png", PICTURE[:, 100:])
    return tmp_path


def likeness(rgba, picture=PICTURE):
    """The correlation with the picture, whose pixels lie a fraction of one aside."""
    own = rgba[1:-2, 1:-2, :3].astype(float)
    rows, columns = own.shape[:2]
    shifted = [picture[y : y + rows, x : x + columns].ravel() for y in range(3) for x in range(3)]
    fitted = np.linalg.lstsq(np.transpose(shifted).astype(float), own.ravel())[0] @ shifted
    return np.corrcoef(fitted, own.ravel())[0, 1]


@pytest.mark.parametrize(
    "write",
    [
        lambda f: write_obj(f / "a b.obj", HALVES, NAMES),
        lambda f: write_obj(f / "a.obj", HALVES, ELSEWHERE, "{0}/{0}/1", True),
        lambda f: write_ply_mesh(f / "a.ply", HALVES, NAMES),
        lambda f: write_ply_mesh(f / "a.ply", HALVES, NAMES, "binary_big_endian"),
        lambda f: write_ply_mesh(f / "a.ply", HALVES, NAMES, "ascii"),
    ],
    ids=["obj", "obj from elsewhere", "ply", "big ply", "text ply"],
)
def test_a_mesh_is_drawn_at_the_resolution_of_its_textures(folder, write):
    summary, rgba, depth = project(write(folder), fill=0)
    assert apart(face_of(summary), WALL.face) < 0.1
    assert (summary["pixel_size_m"], *depth.shape) == pytest.approx((0.02, 150, 200), rel=0.01)
    assert np.isfinite(depth).all()
    assert likeness(rgba) > 0.99
    assert np.abs((world_points(summary) - SITE) @ WALL.axes[2]).max() < 1e-4


def test_colours_are_where_another_program_puts_them(tmp_path):
    down, across = np.indices((64, 96))
    image = Image.fromarray(np.dstack([across * 2, down * 4, 0 * down]).astype(np.uint8))
    uv = np.array([[0.1, 0.1], [0.9, 0.2], [0.8, 0.9], [0.2, 0.7]])
    corners = [[0, 0, 0], [2, 0, 0], [2, 1, 3], [0, 1, 3]]
    visual = trimesh.visual.TextureVisuals(uv, image=image)
    mesh = trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], visual=visual, process=False)
    mesh.export(tmp_path / "a.obj")
    places, _, colours = trimesh.sample.sample_surface(mesh, 100, sample_color=True, seed=0)
    project(tmp_path / "a.obj")
    with rasterio.open(output := tmp_path / "wall.tif") as drawn:
        seen = np.array(list(drawn.sample(recorded_frame(output).on_face(places)[:, :2])), int)
    assert np.quantile(np.abs(seen - colours)[:, :3], 0.9) < 5


def test_the_nearest_surface_hides_the_other_however_near(folder):
    vertices, uv, quads = sheet(WALL, 3, 3)
    write_texture(folder / "whole.png", PICTURE)
    sheets = [(vertices - 0.01 * WALL.axes[2], uv, quads), (vertices, uv, quads)]
    source = write_obj(folder / "a.obj", sheets, ["right.png", "whole.png"])
    assert likeness(project(source, face="70/140", pixel_size=0.02)[1]) > 0.99


def test_coarse_pixels_average_the_texture(folder):
    _, rgba, _ = project(write_obj(folder / "a.obj", HALVES, NAMES), pixel_size=0.1)
    assert rgba[..., :3].std() < PICTURE.std() / 4


@pytest.mark.parametrize("lost", ["right.png", "a.mtl"])
def test_a_missing_texture_is_named_and_relief_needs_none(folder, lost):
    source = write_obj(folder / "a.obj", HALVES, NAMES)
    (folder / lost).unlink()
    with pytest.raises(InputError, match=f"(?i){lost}, which cannot be found"):
        project(source)
    assert project(source, shade="relief")[0]["covered_share"] > 0.95


def test_a_tunnels_mesh_is_unrolled_whole(folder):
    tunnel = replace(Horseshoe(), roughness=0.0)
    _, uv, quads = sheet(WALL, 13, 41)
    vertices = tunnel.space(*(uv * (tunnel.length, tunnel.height)).T)
    source = write_obj(folder / "a.obj", [(vertices, uv, quads)], ["right.png"])
    summary, _, depth = project(
        source, along=tunnel.write_line(folder / "l.gpkg"), crs="EPSG:32633"
    )
    assert (summary["wall"], summary["covered_share"]) == ("tunnel", pytest.approx(1, abs=0.05))
    assert np.multiply(depth.shape, summary["pixel_size_m"]) == pytest.approx((9.28, 12), rel=0.04)
    assert np.nanmax(np.abs(depth)) < 0.1
