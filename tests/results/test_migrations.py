"""formats/ holds a result as each release wrote it: a synthetic pavement and its grid.

2-slope is a synthetic slope with its DSM, cover, typed values and a screening. 3-slope is the same
with compass readings and domains.
"""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

from fracture_mapper import api
from fracture_mapper.results.migrations import FORMAT_VERSION
from tests.files import UTM
from tests.networks import layer_names, stored, values, write_shapes

FORMATS = Path(__file__).with_name("formats")


def unpacked(name, folder):
    (folder / "old.gpkg").write_bytes(gzip.decompress((FORMATS / f"{name}.gpkg.gz").read_bytes()))
    return folder / "old.gpkg"


@pytest.fixture(params=range(1, FORMAT_VERSION))
def old(request, tmp_path):
    return unpacked(request.param, tmp_path)


def test_an_old_result_analyses_to_the_same_layers(old, tmp_path):
    new = api.analyse(old, tmp_path / "new.gpkg")
    assert values(new, "format_version", "summary") == [FORMAT_VERSION]
    assert (new["cover_share"], new["broken_share"]) == (0, 0)
    assert any(values(old, "aperture_mm"))
    for name in layer_names(old) - {"intensity"}:
        before, after = stored(old, name), stored(new, name)
        assert shapely.equals_exact(before.geometry, after.geometry, 1e-6).all()
        for was, now in zip(before.rows(), after.rows(), strict=True):
            kept = was.keys() - {
                "format_version",
                "version",
                "libraries",
                "settings",
                "length_fits",
                "as_written",
                "warnings",  # that the image is missing
            }
            assert {f: now[f] for f in kept} == pytest.approx({f: was[f] for f in kept})
    was, now = (json.loads(values(result, "settings", "summary")[0]) for result in (old, new))
    assert now == {k: v for k, v in was.items() if k != "image_relative"} | {
        "image": "pavement.tif"
    }


def test_every_product_takes_an_old_result_as_it_is(old, tmp_path):
    before, p21 = old.read_bytes(), values(old, "p21", "summary")[0]
    assert api.intensity(old, tmp_path / "grid.gpkg")["p21"] == p21
    assert values(tmp_path / "grid.gpkg", "p21", "intensity") == pytest.approx(
        values(old, "p21", "intensity")
    )
    assert api.scanline(old, tmp_path / "survey.gpkg")["warnings"] == []
    assert api.export(old, tmp_path / "traces.csv")["row_count"] == len(stored(old))
    api.kinematics(old, tmp_path / "screened.gpkg", slope="60/180", joints="45/185")
    assert api.analyse(tmp_path / "screened.gpkg", tmp_path / "again.gpkg")["p21"] == p21
    api.report(old, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    is_first = values(old, "format_version", "summary") == [1]
    assert ("The whole image counts as rock" in page) == is_first
    assert ("The length class is the commonest" in page) == is_first
    assert old.read_bytes() == before


@pytest.mark.parametrize("name", ["2-slope", "3-slope"])
def test_an_old_slope_keeps_its_planes_typed_values_and_screening(name, tmp_path):
    old = unpacked(name, tmp_path)
    shutil.copy(FORMATS / "slope_dsm.tif", tmp_path)
    api.report(old, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "the name and spacing of Bedding" in page
    assert "<b>planar sliding</b> (J2)" in page
    before = {name: stored(old, name).rows() for name in ("traces", "sets")}
    api.analyse(old, old, overwrite=True)
    assert values(old, "format_version", "summary") == [FORMAT_VERSION]
    assert not {name for name in layer_names(old) if "kept" in name}
    for name, rows in before.items():
        for was, now in zip(rows, stored(old, name).rows(), strict=True):
            for field in ("set_id", "dip_deg", "dip_direction_deg", "aperture_mm", "typed_fields"):
                assert now[field] == pytest.approx(was[field])
    assert values(old, "spacing_m", "sets")[0] == 0.65


def test_a_smooth_dsm_gives_what_it_gave_before_faces_were_sought(tmp_path):
    old = unpacked("3-slope", tmp_path)
    shutil.copy(FORMATS / "slope_dsm.tif", tmp_path)
    new = api.analyse(old, tmp_path / "new.gpkg")
    assert new["facet_count"] == 0
    assert layer_names(new["output"]) == {
        name for name in layer_names(old) if "kinematic" not in name
    }
    for name in ("sets", "readings", "domains", "domain_sets", "traces_3d"):
        for was, now in zip(stored(old, name).rows(), stored(new, name).rows(), strict=True):
            kept = was.keys() - {"length_fits", "as_written"}
            assert {f: now[f] for f in kept} == pytest.approx({f: was[f] for f in kept})


def test_a_layer_of_the_users_called_facets_is_not_taken_for_ours(tmp_path):
    old = unpacked(3, tmp_path)
    write_shapes(old, [shapely.box(0, 0, 1, 1)], UTM, "facets", note=np.array([7]))
    assert api.export(old, tmp_path / "traces.dxf")["row_count"] == len(stored(old))
    api.analyse(old, old, overwrite=True)
    assert values(old, "note", "facets") == [7]


def test_cover_can_be_added_to_an_old_result(old):
    left, bottom, right, top = stored(old, "area").geometry[0].bounds
    write_shapes(old, [shapely.box(left, bottom, (left + right) / 2, top)], UTM, "cover")
    assert api.analyse(old, old, overwrite=True)["cover_share"] == pytest.approx(0.5)
    assert not {name for name in layer_names(old) if "kept" in name}
