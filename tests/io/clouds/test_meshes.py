import numpy as np
import pytest
import trimesh

from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.clouds import open_cloud
from tests.meshes import sheet, write_obj, write_ply_mesh
from tests.slopes import SITE, Slope, flat

WALL = Slope(flat, (70, 140))
VERTICES, UV, QUADS = sheet(WALL, 5, 4)


def points_of(path, **options):
    return np.vstack([some.xyz for some in open_cloud(path, **options).chunks(Progress(), "")])


def test_points_are_spread_evenly_over_large_and_small_triangles(tmp_path):
    sheets = [sheet(WALL, 2, 2, (0, 0.75)), sheet(WALL, 30, 40, (0.75, 1))]
    x, y, depth = ((points_of(write_obj(tmp_path / "a.obj", sheets, [])) - SITE) @ WALL.axes.T).T
    counts = np.histogram2d(x, y, (16, 12), [(0, 4), (0, 3)])[0]
    assert np.abs(counts / counts.mean() - 1).max() < 0.05
    assert np.abs(depth).max() < 1e-5


@pytest.mark.parametrize("name", ["a.obj", "a.ply"])
def test_another_writers_coloured_mesh_is_read(tmp_path, name):
    made = trimesh.creation.icosphere(2)
    made.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (len(made.vertices), 3))
    made.export(tmp_path / name)
    mesh = open_cloud(tmp_path / name).mesh
    assert mesh.vertices[mesh.triangles] == pytest.approx(made.triangles, abs=1e-6)
    scale = 255 if name == "a.obj" else 1
    assert mesh.colours * scale == pytest.approx(made.visual.vertex_colors[:, :3], abs=0.01)


def test_y_up_is_told_by_a_northing_and_else_asked_for(tmp_path):
    def lying(xyz):
        return [(xyz[:, [0, 2, 1]] * (1, 1, -1), UV, QUADS)]

    on_map = write_obj(tmp_path / "map.obj", lying(VERTICES), [], heading="# Blender 4.2")
    assert open_cloud(on_map).mesh.vertices == pytest.approx(VERTICES, abs=1e-6)
    local = write_obj(tmp_path / "local.obj", lying(VERTICES - SITE), [], heading="# Blender 4.2")
    with pytest.raises(OptionError, match="--up y or --up z"):
        open_cloud(local)
    assert np.abs(points_of(local, up="y") @ WALL.axes[2]).max() < 1e-5
    (bare := tmp_path / "bare.obj").write_text("# Polycam\nv 0 1 2\nv 1 2 3")
    with pytest.raises(OptionError, match="--up y or --up z"):
        open_cloud(bare)


def test_an_opendronemap_model_gets_its_origin_and_crs_back(tmp_path):
    for folder in ("odm_texturing", "odm_georeferencing"):
        (tmp_path / folder).mkdir()
    (tmp_path / "odm_georeferencing/coords.txt").write_text("WGS84 UTM 33S\n500000 5000000\n1 2 3")
    path = tmp_path / "odm_texturing/odm_textured_model_geo.obj"
    cloud = open_cloud(write_obj(path, [(VERTICES - SITE * (1, 1, 0), UV, QUADS)], []))
    assert cloud.crs.to_epsg() == 32733
    assert cloud.mesh.vertices == pytest.approx(VERTICES, abs=1e-6)


def test_damaged_meshes_are_named(tmp_path):
    cut = write_ply_mesh(tmp_path / "a.ply", [(VERTICES, UV, QUADS)], [])
    cut.write_bytes(cut.read_bytes()[:-30])
    for path in (cut, write_obj(tmp_path / "a.obj", [(VERTICES, UV, QUADS + 1)], [])):
        with pytest.raises(InputError, match="truncated or damaged"):
            open_cloud(path)
    vertices, uv, quads = sheet(WALL, 40, 40)
    with pytest.raises(InputError, match="single precision"):
        open_cloud(write_obj(tmp_path / "b.obj", [(vertices.astype("f4"), uv, quads)], []))
