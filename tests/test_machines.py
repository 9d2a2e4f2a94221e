"""What the installer chooses for a computer, and what is said of a library that is lacking."""

import platform
import sys
from types import SimpleNamespace

import pytest

from fracture_mapper import api
from fracture_mapper.commands import doctor
from fracture_mapper.core.errors import DeviceError
from fracture_mapper.processing import machine

APPLE, INTEL = "xnu-11215/RELEASE_ARM64_T8132", "xnu-11215/RELEASE_X86_64"


@pytest.mark.parametrize(
    ("system", "processor", "release", "kernel", "libc", "target"),
    [
        ("Windows", "AMD64", "11", "", "", "windows-x86_64-none"),
        ("Windows", "ARM64", "11", "", "", "windows-x86_64-none"),
        ("Darwin", "arm64", "23.0.0", APPLE, "", "macos-aarch64-none"),
        ("Darwin", "x86_64", "24.1.0", APPLE, "", "macos-aarch64-none"),  # under Rosetta
        ("Darwin", "arm64", "22.6.0", APPLE, "", None),
        ("Darwin", "x86_64", "24.1.0", INTEL, "", None),
        ("Linux", "x86_64", "", "", "2.28", "linux-x86_64-gnu"),
        ("Linux", "aarch64", "", "", "2.36", "linux-aarch64-gnu"),
        ("Linux", "aarch64", "", "", "2.31", None),
        ("Linux", "x86_64", "", "", "", None),
        ("Linux", "ppc64le", "", "", "2.36", None),
    ],
)
def test_the_python_asked_for_has_wheels(
    system, processor, release, kernel, libc, target, monkeypatch
):
    named = SimpleNamespace(system=system, machine=processor, release=release, version=kernel)
    monkeypatch.setattr(platform, "uname", lambda: named)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc" if libc else "", libc))
    assert machine.python_request() == (target and f"cpython-{machine.PYTHON_VERSIONS}-{target}")


def test_the_builds_are_those_that_the_pinned_pytorch_lists():
    torch = pytest.importorskip("torch")
    for build in machine.BUILDS:
        cuda = f"{build.name[2:-1]}.{build.name[-1]}"
        kernels = torch.cuda.PYTORCH_RELEASES_CODE_CC[cuda]["x86_64"]
        first, last = build.generations
        assert (first, last[0]) == (divmod(min(kernels), 10), max(kernels) // 10)
    if sys.platform in machine.PYPI_BUILD and torch.version.cuda:
        assert machine.PYPI_BUILD[sys.platform] == f"cu{torch.version.cuda.replace('.', '')}"


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise OSError('no c10.dll')", "no c10.dll"), ("os._exit(3)", "crashes")]
)
def test_an_extra_that_cannot_be_loaded_fails_the_self_test(fault, cause, tmp_path, monkeypatch):
    (tmp_path / "torchvision.py").write_text(f"import os; {fault}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(DeviceError, match=f"torch is installed but cannot be loaded .*{cause}"):
        api.doctor()


def test_the_self_test_says_why_a_gpu_was_given_up(monkeypatch):
    mapped = {"sets": [{"set_id": 1, "azimuth_deg": 70}], "device": "cpu", "trace_count": 60}
    monkeypatch.setattr(doctor, "_EXTRAS", {})
    monkeypatch.setattr(doctor, "run", lambda *_, **__: mapped | {"warnings": ["cuda failed"]})
    found = api.doctor()
    assert found["warnings"] == ["cuda failed"]
    assert {"pycolmap", "pye57"} <= found["libraries"].keys()


def test_a_python_of_ones_own_that_lacks_a_reader_is_told_what_to_add(tmp_path, monkeypatch):
    (tmp_path / "scan.e57").write_bytes(b"ASTM-E57" + bytes(100))
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(DeviceError, match=r"needs pye57.*install the engine again"):
        api.face_ortho(tmp_path / "scan.e57", tmp_path / "face.tif")
