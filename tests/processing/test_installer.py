import hashlib
import json
import shutil
import ssl
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtNetwork import QNetworkProxy

from fracture_mapper.processing import engine, installer, machine
from fracture_mapper.processing.child import clean_environment
from tests.processing.helpers import ENGINE, ROOT, Task, run, wait_until


@pytest.fixture(autouse=True)
def no_engine(monkeypatch, tmp_path):
    monkeypatch.delenv(engine.VARIABLE)
    monkeypatch.setattr(engine, "home", lambda: tmp_path / "Application Support" / "côte")
    yield
    shutil.rmtree(engine.home(), ignore_errors=True)


def test_an_interrupted_install_is_simply_run_again(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    interrupted = Task("installengine")
    wait_until(lambda: list(engine.home().glob("env-*/pyvenv.cfg")) or interrupted.outputs)
    interrupted.feedback.cancel()
    assert not interrupted.wait().succeeded
    assert "not installed yet" in engine.problem()
    left_by_a_power_cut = engine.home() / "env-unfinished"
    left_by_a_power_cut.mkdir()

    python = Path(run("installengine", PHOTOS=True)["OUTPUT"])

    assert engine.python() == python
    assert [python.parents[1]] == list(engine.home().glob("env-*"))
    assert not python.is_relative_to(ROOT / "fracture_mapper")
    libraries = {path.name for path in python.parents[1].glob("lib/*/site-packages/*")}
    assert {"openvino", "pycolmap"} <= libraries
    assert not (engine.home() / "downloads").exists()
    assert not [name for name in ("uv", "pip") if (tmp_path / "elsewhere" / name).exists()]
    assert not libraries & {"torch", "openvino_telemetry", "fracture_mapper"}


def test_an_existing_python_is_adopted_only_if_it_can_map():
    with pytest.raises(QgsProcessingException, match="No module named"):
        run("installengine", PYTHON=sys.executable)
    assert engine.problem()
    run("installengine", PYTHON=ENGINE)
    assert engine.python() == ENGINE


def test_an_upgrade_with_other_libraries_asks_for_a_new_install(monkeypatch, tmp_path):
    engine.register(ENGINE, ["engine.txt"])
    assert not engine.problem()
    (tmp_path / "engine.txt").write_text("numpy==9.9")
    monkeypatch.setattr(engine, "REQUIREMENTS", tmp_path)
    assert "needs other libraries" in engine.problem()


def test_an_engine_of_the_first_release_is_rebuilt_with_the_extra_that_it_had(steps):
    digest = hashlib.sha256(b"pins with no pye57").hexdigest()
    record = {"python": str(ENGINE), "requirements": "torch.txt", "digest": digest}
    engine.home().mkdir(parents=True)
    (engine.home() / "engine.json").write_text(json.dumps(record))
    with pytest.raises(QgsProcessingException, match=r"needs other libraries.*Install the engine"):
        run("doctor")
    run("installengine")
    assert {"torch", "pye57"} <= hashed_libraries()
    assert "pycolmap" not in hashed_libraries()
    assert not engine.problem()


@pytest.fixture
def steps(monkeypatch):
    """The commands of an install that runs none of them."""
    commands = []
    monkeypatch.setattr(installer, "_fetch_uv", lambda _: "uv")
    monkeypatch.setattr(installer, "_run", lambda _, command, *__: commands.append(command))
    monkeypatch.setattr(engine, "call", lambda *_: None)
    return commands


def hashed_libraries():
    lines = (engine.python().parents[1] / "requirements.txt").read_text().splitlines()
    return {line.partition("==")[0] for line in lines if "==" in line.partition(";")[0]}


@pytest.mark.parametrize(
    ("system", "cards", "build", "warning"),
    [
        ("win32", "8.9, 591.44, RTX 4060", "cu130", ""),
        ("win32", "8.6, 552.22, RTX 3060", "cu126", ""),
        ("win32", "6.1, 582.28, GTX 1060", "cu126", ""),
        ("win32", "6.1, 582.28, GTX 1060\n12.0, 582.28, RTX 5070", "cu130", ""),
        ("win32", "12.0, 576.02, RTX 5070", None, "RTX 5070 needs version 580"),
        ("win32", "3.5, 530.10, GT 710", None, "no build for the GT 710"),
        ("win32", 'Field "compute_cap" is not a valid field to query.', None, "No NVIDIA GPU"),
        ("win32", None, None, "No NVIDIA GPU"),
        ("linux", "7.5, 580.65.06, GTX 1660", None, ""),
        ("linux", "6.1, 580.65.06, GTX 1080", "cu126", ""),
        ("darwin", None, None, ""),
    ],
)
def test_pytorch_is_chosen_by_the_card(system, cards, build, warning, steps, monkeypatch, tmp_path):
    if cards:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{cards}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(installer, "sys", SimpleNamespace(platform=system))
    feedback = QgsProcessingFeedback()
    run("installengine", feedback, TORCH=True)
    assert warning in feedback.textLog()
    assert ("will use the CPU" in feedback.textLog()) == bool(warning)
    from_pypi = hashed_libraries() & {"torch", "torchvision", "triton", "nvidia-cudnn-cu13"}
    assert len(from_pypi) == (0 if build else 4)
    assert "timm" in hashed_libraries()
    assert len(steps) == (3 if build else 2)
    if build:
        asked = [word.partition("==")[0] for word in steps[-1][-3:]]
        assert asked == [f"--torch-backend={build}", "torch", "torchvision"]


def test_a_computer_with_no_libraries_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr(machine.platform, "libc_ver", lambda: ("glibc", "2.17"))
    with pytest.raises(QgsProcessingException, match="do not exist for this computer"):
        run("installengine")
    assert not engine.home().exists()


def test_pytorch_is_not_downloaded_for_a_windows_that_cannot_load_it(monkeypatch, tmp_path):
    monkeypatch.setattr(installer, "_WINDOWS", True)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    with pytest.raises(QgsProcessingException, match=r"Visual C\+\+ Redistributable"):
        run("installengine", TORCH=True)
    assert not engine.home().exists()


@pytest.mark.parametrize("can_download", [True, False])
def test_windows_takes_a_python_that_is_there_only_as_a_last_resort(can_download, monkeypatch):
    made = []

    def uv(step, command, *_):
        if "--managed-python" in command and not can_download:
            raise QgsProcessingException("Failed to download")
        made.append("--managed-python" in command)

    monkeypatch.setattr(installer, "_WINDOWS", True)
    monkeypatch.setattr(installer, "_run", uv)
    installer._create(["uv", "venv"], {}, QgsProcessingFeedback())
    assert made == [can_download]


def test_a_proxy_that_a_companys_script_chooses_is_used(monkeypatch):
    chosen = [QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "localhost", 8080)]
    system = SimpleNamespace(systemProxyForQuery=lambda _: chosen)
    monkeypatch.setattr(installer, "QNetworkProxyFactory", system)
    monkeypatch.setattr(installer, "getproxies", dict)
    assert installer._proxy() == {"HTTPS_PROXY": "http://localhost:8080"}


def test_qgiss_own_certificates_do_not_hide_the_systems(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/Applications/QGIS.app/Contents/MacOS/QGIS")
    monkeypatch.setenv("SSL_CERT_FILE", "/Applications/QGIS.app/Contents/Resources/certs.pem")
    monkeypatch.setenv("SSL_CERT_DIR", "/company/certificates")
    assert "SSL_CERT_FILE" not in clean_environment()
    assert clean_environment()["SSL_CERT_DIR"] == "/company/certificates"


def test_a_pip_that_distrusts_the_proxy_is_given_the_systems_certificates(monkeypatch):
    monkeypatch.setenv("CURL_CA_BUNDLE", "/PostgreSQL/gone.crt")

    def pip(step, command, environment, _):
        if "--cert" not in command or "CURL_CA_BUNDLE" in environment:  # which pip would prefer
            raise QgsProcessingException("No matching distribution found for uv")
        assert ssl.create_default_context(cafile=command[-1]).get_ca_certs()
        (engine.home() / "uv/bin").mkdir(parents=True)
        (engine.home() / "uv/bin/uv").touch(0o755)

    monkeypatch.setattr(installer, "_run", pip)
    engine.home().mkdir(parents=True)
    assert installer._fetch_uv(QgsProcessingFeedback()) == str(engine.home() / "uv/bin/uv")


def test_the_macos_bundles_python_is_started_through_its_wrapper(monkeypatch, tmp_path):
    programs = tmp_path / "QGIS.app" / "Contents" / "MacOS"
    programs.mkdir(parents=True)
    for name in ("QGIS", "python", "python{}.{}".format(*sys.version_info)):
        (programs / name).touch(0o755)
    monkeypatch.setattr(sys, "executable", str(programs / "QGIS"))
    monkeypatch.setattr(sys, "prefix", str(programs.with_name("Frameworks")))
    assert installer._qgis_python() == str(programs / "python")
