"""The plugin's own end of the protocol, with the engine in an environment like the installer's."""

import _winapi
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fracture_mapper.commands.demo import SAMPLE
from fracture_mapper.io.vectors import read_layer
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.processing import engine
from fracture_mapper.processing.child import Cancelled, Child
from tests.live import Workbench
from tests.windows.helpers import Feedback, Refusal, contents, held

PYTHON = Path(sys.executable)
ON_LINUX = Path(sys.prefix).with_name("linux.gpkg")  # the sample, which `make` has mapped
PATIENCE_MS = 120_000


def call(name, feedback=None, before_publish=None, python=PYTHON, **values):
    return engine.call(python, OPERATIONS[name], values, feedback or Feedback(), before_publish)


@pytest.fixture
def huge(tmp_path_factory):
    """A raster that takes hours to map and no room on disk."""
    path = tmp_path_factory.mktemp("huge") / "huge.vrt"
    source = f"<SourceFilename>{SAMPLE}</SourceFilename>"
    source += '<SrcRect xOff="0" yOff="0" xSize="500" ySize="500"/>'
    source += '<DstRect xOff="0" yOff="0" xSize="60000" ySize="60000"/>'
    band = f'<VRTRasterBand dataType="Byte"><SimpleSource>{source}</SimpleSource></VRTRasterBand>'
    dataset = f'<VRTDataset rasterXSize="60000" rasterYSize="60000">{band}</VRTDataset>'
    path.write_text(dataset, encoding="utf-8")
    return path


def test_map_gives_linuxs_numbers_from_a_profile_with_an_awkward_name(tmp_path):
    feedback, here = Feedback(), tmp_path / "côte 岩.gpkg"
    python = Path("C:/users/José 岩/Scripts/python.exe")
    call("map", feedback, python=python, image=SAMPLE, output=here, device="cpu")
    assert feedback.fractions == pytest.approx(sorted(feedback.fractions))
    assert f"Result: {here}" in feedback.log
    # The two builds of the network round differently, which can add or lose a faint trace.
    ours, theirs = read_layer(here, "summary"), read_layer(ON_LINUX, "summary")
    for field, tolerance in {"area_m2": 0.01, "p21": 0.03, "trace_count": 0.1}.items():
        assert ours[field] == pytest.approx(theirs[field], rel=tolerance)
    ours, theirs = (read_layer(path, "sets")["azimuth_deg"][:2] for path in (here, ON_LINUX))
    assert ours == pytest.approx(theirs, abs=1)


def test_the_same_traces_give_linuxs_sets(tmp_path):
    call("analyse", lines=ON_LINUX, output=tmp_path / "a.gpkg")
    ours, theirs = read_layer(tmp_path / "a.gpkg", "sets"), read_layer(ON_LINUX, "sets")
    for field in ("azimuth_deg", "spread_deg", "spacing_m", "persistence_m"):
        assert ours[field] == pytest.approx(theirs[field], rel=1e-4, nan_ok=True)


def test_the_self_test_passes_and_loads_the_extra_for_photos():
    feedback = Feedback()
    found = call("doctor", feedback)
    assert "Loading pycolmap" in feedback.log
    assert found["self_test"].startswith("passed")
    assert not found["warnings"]


def test_an_output_is_replaced_once_qgis_has_let_go_of_it(image, tmp_path):
    output = tmp_path / "p.tif"
    output.write_text("earlier")
    with held(output) as qgis:
        call("enhance", before_publish=qgis.communicate, image=image, output=output)
    assert contents(tmp_path).keys() == {"rock.tif", "p.tif"}
    assert output.read_bytes().startswith(b"II")


def test_bad_input_gives_the_engines_own_sentence(tmp_path):
    with pytest.raises(Refusal, match=r"岩\.tif does not exist"):
        call("enhance", image=tmp_path / "岩.tif", output=tmp_path / "p.tif")


@pytest.mark.parametrize("is_stuck", [False, True])
def test_a_cancel_ends_the_engine_and_leaves_nothing(is_stuck, huge, tmp_path, monkeypatch):
    (tmp_path / "p.tif").write_text("earlier")
    if is_stuck:  # it gets no word, and no time to act on one
        monkeypatch.setattr(Child, "__exit__", killing_first(Child.__exit__))
    workers = []

    def has_begun():
        for staged in tmp_path.glob(".partial-*/p.tif"):
            pid = int(staged.parent.name.split("-")[1])
            workers.append(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid))
        return bool(workers)

    with pytest.raises(Cancelled):
        call("detect", Feedback(has_begun), image=huge, output=tmp_path / "p.tif")
    assert contents(tmp_path) == {"p.tif": b"earlier"}
    assert _winapi.WaitForSingleObject(workers[0], PATIENCE_MS) == _winapi.WAIT_OBJECT_0


def killing_first(end):
    def kill_and_end(child, *error):
        child._kill()
        end(child, *error)

    return kill_and_end


def test_the_worker_tidies_up_and_stops_when_qgis_goes_away(huge, tmp_path):
    request = {"operation": "detect", "values": {"image": str(huge), "output": f"{tmp_path}/p.tif"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PYTHON, engine.WORKER], env=engine.environment(), **pipes) as worker:
        worker.stdin.write(json.dumps(request).encode() + b"\r\n")
        worker.stdin.flush()
        assert any(json.loads(line).get("fraction") for line in worker.stdout)
    assert worker.returncode == 130
    assert not contents(tmp_path)


def test_a_python_with_no_cpp_runtime_is_told_where_to_get_it(image, tmp_path):
    """It also shows that the other tests pass on the runtime that the installer supplies."""
    bare = tmp_path / "bare"
    shutil.copytree(PYTHON.parent, bare / "Scripts")
    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), bare)
    libraries = Path("Lib", "site-packages")
    (bare / libraries).mkdir(parents=True)
    (bare / libraries / "borrowed.pth").write_text(str(sys.prefix / libraries), encoding="locale")
    with pytest.raises(Refusal, match=r"DLL load failed.*Visual C\+\+ Redistributable"):
        call("detect", python=bare / "Scripts/python.exe", image=image, output=tmp_path / "p.tif")


def test_nothing_of_osgeo4w_reaches_a_child(monkeypatch):
    monkeypatch.setenv("OSGEO4W_ROOT", r"C:\PROGRA~1\QGIS34~1.9")
    monkeypatch.setenv("PATH", r"c:\progra~1\qgis34~1.9\bin;C:\WINDOWS\system32")
    monkeypatch.setenv("SSL_CERT_FILE", r"C:\PROGRA~1\QGIS34~1.9\\bin\\curl-ca-bundle.crt")
    monkeypatch.setenv("SSL_CERT_DIR", r"C:\company\certificates")
    environment = engine.environment()
    assert environment["PATH"] == r"C:\WINDOWS\system32"
    assert "SSL_CERT_FILE" not in environment
    assert environment["SSL_CERT_DIR"] == os.environ["SSL_CERT_DIR"]


def test_the_live_engine_traces_and_saves_a_result_that_qgis_has_open(image, result, tmp_path):
    result = result.rename(tmp_path / "côte 岩.gpkg")
    before = len(read_layer(result, "traces"))
    west, south, _, _ = read_layer(result, "area").geometry[0].bounds
    live = Workbench()
    try:
        with held(result):
            assert Path(live.open(result)["image"]).samefile(image)
            live.do(
                "trace", points=[[west + 0.1, south + 0.1], [west + 0.9, south + 0.1]], reach=0.01
            )
            live.save()
    finally:
        assert live.close() == 0
    assert read_layer(result, "summary")["trace_count"][0] == before + 1
    assert contents(tmp_path).keys() == {image.name, result.name}
