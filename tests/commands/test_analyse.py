"""The review loop: trace, analyse, edit, analyse again."""

import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import shapely

from fracture_mapper import api
from fracture_mapper.analysis.sets.ratings import persistence_rating
from fracture_mapper.commands.site import Options, check_options
from fracture_mapper.core.errors import FractureMapperError, InputError, OptionError
from fracture_mapper.core.job import Job
from fracture_mapper.operations.analysis import ANALYSE
from fracture_mapper.operations.field_data import OBSERVED
from fracture_mapper.results.fields import LAYERS
from tests.files import UTM, write_raster
from tests.networks import (
    SMALL,
    analysed,
    in_utm,
    layer_names,
    moved,
    simulate,
    stored,
    values,
    write_shapes,
)

SLOTS = [((20, 60), (280, 60)), ((20, 200), (280, 200)), ((150, 20), (150, 280))]


@pytest.fixture
def result(tmp_path):
    """Three slots 5 px wide at 10 mm a pixel, traced from a mask and analysed with their image."""
    mask = np.zeros((300, 300), "uint8")
    for start, end in SLOTS:
        cv2.line(mask, start, end, 255, 3)
    folder = tmp_path / "site"
    folder.mkdir()
    image = write_raster(folder / "image.tif", np.where(mask, 40, 170).astype("uint8"))
    api.trace(write_raster(tmp_path / "mask.tif", mask), tmp_path / "traced.gpkg")
    api.analyse(tmp_path / "traced.gpkg", folder / "result.gpkg", image=image)
    return folder / "result.gpkg"


def contents(path):
    layers = {name: stored(path, name) for name in layer_names(path)}
    return {name: (layer.rows(), layer.geometry.tolist()) for name, layer in layers.items()}


def edit(path, rows, geometry, **fields):
    """Replace the traces by copies of some rows with new shapes, as QGIS's tools leave them."""
    traces = stored(path).take(np.array(rows))
    write_shapes(path, geometry, UTM, **traces.columns, **fields)


def test_every_declared_layer_and_field_is_written(result):
    for name in ("traces", "sets", "nodes", "branches", "near_misses", "area", "summary"):
        assert set(stored(result, name).columns) <= {field.name for field in LAYERS[name]}
    assert values(result, "aperture_mm") == pytest.approx([50] * 3, rel=0.1)
    assert values(result, "aperture_class") == ["very wide"] * 3
    assert values(result, "confidence") == pytest.approx([1] * 3, abs=0.1)
    assert values(result, "nodes_x", "summary") == [2]
    assert values(result, "aperture_mm", "sets")[0] == pytest.approx(50, rel=0.1)


def test_an_unedited_result_gives_identical_numbers(result):
    before = contents(result)
    assert api.analyse(result, result, overwrite=True)["warnings"] == []
    assert contents(result) == before


@pytest.mark.parametrize("options", [{}, {"snap": 0.05, "sets": "3", "surface": "face"}])
def test_so_does_a_digitised_map_with_its_options(tmp_path, options):
    rng = np.random.default_rng(0)
    lines = in_utm([*simulate(rng, 10, 30, 8, 0.4, 2), *simulate(rng, 10, 100, 8, 0.6, 2)])
    area = in_utm([shapely.Point(5, 5).buffer(5).difference(shapely.box(4, 4, 5, 5))])[0]
    first = analysed(tmp_path, lines, area, UTM, **options)["output"]
    assert contents(api.analyse(first, tmp_path / "again.gpkg")["output"]) == contents(first)


def test_edits_and_own_fields_survive_and_derived_values_are_fresh(result):
    whole, split = stored(result).geometry[:2]
    middle = split.centroid.coords[0]
    halves = [[split.coords[0], middle], [middle, split.coords[-1]]]
    drawn = [(500_000.2, 4_999_997.2), (500_000.5, 4_999_997.6)]
    notes = np.array(["clay", None, "=1+1", "new"], object)
    jrc = np.ma.array([8, 0, 12, 4], mask=[0, 1, 0, 0])
    edit(result, [0, 1, 1, 1], [whole, *halves, drawn], note=notes, jrc=jrc)
    edited = stored(result).geometry
    api.analyse(result, result, overwrite=True)
    assert stored(result).geometry.tolist() == edited.tolist()
    assert values(result, "note") == notes.tolist()
    assert values(result, "jrc") == [8, None, 12, 4]
    assert values(result, "trace_id") == [1, 2, 3, 4]
    assert values(result, "length_m") == pytest.approx(shapely.length(edited) / 0.9996, rel=1e-3)
    assert [value is None for value in values(result, "confidence")] == [False, True, True, True]
    assert values(result, "aperture_mm")[3] is None
    assert not any("kept" in name for name in layer_names(result))


def test_a_moved_project_finds_its_image(result, tmp_path):
    result = result.parent.rename(tmp_path / "moved") / result.name
    summary = api.analyse(result, result, overwrite=True)
    assert summary["warnings"] == []
    settings = json.loads(values(result, "settings", "summary")[0])
    assert settings["image"] == "image.tif"


def test_without_its_image_only_unedited_traces_keep_their_aperture(result):
    (result.parent / "image.tif").unlink()
    before, lines = values(result, "aperture_mm"), stored(result).geometry
    edit(result, [0, 1], [lines[0], [lines[1].coords[0], lines[1].centroid.coords[0]]])
    assert "was not found" in api.analyse(result, result, overwrite=True)["warnings"][0]
    assert values(result, "aperture_mm") == [before[0], None]


def test_an_exported_selection_takes_its_settings_from_the_result(result, tmp_path):
    chosen = stored(result).take(np.array([0, 2]))
    degrees = moved(chosen.geometry, "EPSG:4326")
    export = write_shapes(tmp_path / "export.gpkg", degrees, "EPSG:4326", **chosen.columns)
    summary = api.analyse(export, tmp_path / "part.gpkg", settings_from=result)
    assert summary["area_m2"] == pytest.approx(values(result, "area_m2", "area")[0])
    assert summary["pixel_size_m"] == pytest.approx(0.01, rel=1e-3)
    assert values(summary, "trace_id") == [1, 3]
    assert values(summary, "aperture_mm") == pytest.approx(chosen["aperture_mm"], rel=1e-3)
    assert "export" not in values(summary, "settings", "summary")[0].replace(tmp_path.name, "")


def test_a_digitisers_fields_with_our_names_are_kept_beside_ours(tmp_path):
    fields = {"Dip_deg": np.array([80.0, 70, 60, 50]), "set_id": np.array([7, 9, 9, 7])}
    result = analysed(tmp_path, SMALL, fields=fields, set_field="set_id")["output"]
    api.analyse(result, result, overwrite=True)
    assert values(result, "Dip_deg_input") == [80, 70, 60, 50]
    assert values(result, "dip_deg") == [None] * 4
    assert values(result, "set_id_input") == [7, 9, 9, 7]
    assert values(result, "set_id") == [1, 2, 2, 1]


def test_a_field_that_only_some_runs_write_is_ours_only_if_we_wrote_it(tmp_path):
    result = analysed(tmp_path, SMALL)["output"]
    write_shapes(result, SMALL, **stored(result).columns, trend_deg=np.arange(4.0))
    api.analyse(result, result, face="80/135", overwrite=True)
    api.analyse(result, result, surface="plan", overwrite=True)
    assert values(result, "trend_deg_input") == [0, 1, 2, 3]
    assert [name for name in stored(result).columns if "trend" in name] == ["trend_deg_input"]


def test_no_traces_give_valid_empty_layers(tmp_path):
    api.trace(
        write_raster(tmp_path / "blank.tif", np.zeros((100, 100), "uint8")), tmp_path / "a.gpkg"
    )
    result = api.analyse(tmp_path / "a.gpkg", tmp_path / "b.gpkg")
    assert (result["trace_count"], result["p21"], result["mean_length_m"]) == (0, 0, None)
    for name in ("traces", "sets", "nodes", "branches", "near_misses"):
        assert len(stored(result, name)) == 0
        assert stored(result, name).columns
    nothing = api.analyse(write_shapes(tmp_path / "none.gpkg", []), tmp_path / "c.gpkg")
    assert (nothing["trace_count"], nothing["p21"]) == (0, None)
    json.dumps([result, nothing], allow_nan=False)


def test_a_newer_format_is_refused(result, tmp_path):
    with closing(sqlite3.connect(result)) as db, db:
        db.execute("UPDATE summary SET format_version = format_version + 1")
    with pytest.raises(InputError, match="upgrade Fracture Mapper"):
        api.analyse(result, tmp_path / "again.gpkg")


def test_inputs_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fracture_mapper.analysis.network.layers.MAX_CROSSINGS", 0)
    with pytest.raises(InputError, match=r"lines\.gpkg has traces that cross more than"):
        analysed(tmp_path, SMALL)
    monkeypatch.setattr("fracture_mapper.io.vectors.MAX_LINES", 3)
    with pytest.raises(InputError, match="4 lines, past the limit"):
        analysed(tmp_path, SMALL)


def test_options_can_be_checked_against_an_image_before_it_is_mapped(tmp_path):
    image = write_raster(tmp_path / "image.tif", np.ones((50, 50), "uint8"))
    declared = {"observed" if option in OBSERVED else option.name for option in ANALYSE.options}
    assert set(Options.__struct_fields__) == declared
    check_options(Job(), image, Options())
    far = write_shapes(tmp_path / "far.gpkg", [shapely.box(0, 0, 1, 1)], UTM, "area")
    for wrong in ({"sets": "many"}, {"face": "80/90"}, {"pixel_size": 0.5}, {"area": far}):
        with pytest.raises(FractureMapperError):
            check_options(Job(), image, Options(**wrong))


def test_a_tolerance_that_would_swallow_the_traces_is_refused(tmp_path):
    with pytest.raises(OptionError, match="--snap 20 is longer than most"):
        analysed(tmp_path, SMALL, snap=20)


def test_a_file_with_no_lines_is_pointed_out(tmp_path):
    result = analysed(tmp_path, [])
    assert result["p21"] == 0
    assert any("holds no lines" in warning for warning in result["warnings"])


def test_short_scraps_do_not_lower_a_sets_persistence(tmp_path):
    joints = [[(1, y), (9, y)] for y in range(1, 8)]
    scraps = [[(x, 8), (x + 0.2, 8)] for x in range(1, 9)]
    [row] = analysed(tmp_path, joints + scraps)["sets"]
    assert (row["count"], row["persistence"], persistence_rating(row)) == (15, "medium", 2)
