"""`installengine` builds the engine's private Python environment, or adopts an existing one.

Each attempt builds in a new folder, and becomes the engine only after a real inference. So an
interrupted or failed attempt changes nothing, and the next one reuses what was downloaded.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies

from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFile,
)
from qgis.PyQt.QtCore import QDir, QLockFile, QUrl
from qgis.PyQt.QtNetwork import (
    QNetworkProxy,
    QNetworkProxyFactory,
    QNetworkProxyQuery,
    QSslConfiguration,
)

from ..operations.mapping import DOCTOR
from . import cpp_runtime, engine, machine
from .child import CERTIFICATES, Child, clean_environment
from .copies import Algorithm
from .names import TAGS
from .parameters import ANY_FILE

ENGINE, TORCH, PHOTOS = "engine.txt", "torch.txt", "photos.txt"
_EXTRAS = {
    "TORCH": (TORCH, "Add GPU and training support (PyTorch)"),
    "PHOTOS": (PHOTOS, "Add support for making clouds from photos (COLMAP)"),
}
# The names of what differs from one build of PyTorch to another begin with these.
_OF_A_BUILD = ("torch", "triton", "nvidia-", "cuda-")
_DOWNLOADS = "downloads"
_OUTSIDE = "https://qgis.org"  # never contacted; it stands for any address beyond a company's own
_WINDOWS = sys.platform == "win32"


class InstallEngine(Algorithm):
    NAME = "installengine"

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return engine.INSTALLER_TITLE

    def group(self) -> str:
        return DOCTOR.group

    def groupId(self) -> str:
        return DOCTOR.group.lower()

    def tags(self) -> list[str]:
        return TAGS

    def shortHelpString(self) -> str:
        return (
            "Downloads the libraries that do the mapping into a private folder of this QGIS "
            "profile, and tests them on a sample. QGIS's own Python is not changed. It needs the "
            "internet once, and about 1.5 GB of disk, or 7 GB with GPU and training support.\n"
            "If it is interrupted, run it again."
        )

    def createInstance(self) -> InstallEngine:
        return InstallEngine()

    def initAlgorithm(self, configuration: object = None) -> None:
        installed = engine.installed_pins()  # ticked, so that an upgrade loses nothing
        for name, (pins, label) in _EXTRAS.items():
            self.addParameter(QgsProcessingParameterBoolean(name, label, pins in installed))
        existing = QgsProcessingParameterFile("PYTHON", "Use this Python instead", optional=True)
        existing.setHelp("A Python program that already has the engine's libraries.")
        existing.setFileFilter(ANY_FILE)
        existing.setFlags(existing.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(existing)
        self.addOutput(QgsProcessingOutputFile("OUTPUT", "The engine's Python"))

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        if named := self.parameterAsFile(parameters, "PYTHON", context):
            python = Path(named).absolute()
            engine.call(python, DOCTOR, {}, feedback)
            engine.register(python)
        else:
            ticked = [key for key in _EXTRAS if self.parameterAsBoolean(parameters, key, context)]
            python = install([ENGINE, *(_EXTRAS[key][0] for key in ticked)], feedback)
        feedback.pushInfo("The engine is ready. Try “Map the sample” or “Map fractures”.")
        if os.environ.get(engine.VARIABLE):
            feedback.pushWarning(f"It will not be used while {engine.VARIABLE} is set.")
        return {"OUTPUT": str(python)}


def install(pins: Sequence[str], feedback: QgsProcessingFeedback) -> Path:
    """Build an engine from these files of pinned libraries."""
    request = machine.python_request()
    if not request:
        raise QgsProcessingException(
            f"The engine's libraries do not exist for this computer, only for {machine.SUPPORTED}."
        )
    if _WINDOWS and TORCH in pins and not cpp_runtime.suffices_for_torch():
        raise QgsProcessingException(
            f"PyTorch needs a part of Windows that is missing or old; {cpp_runtime.REMEDY}, or "
            f"untick “{_EXTRAS['TORCH'][1]}”."
        )
    engine.home().mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(engine.home() / "install.lock"))
    lock.setStaleLockTime(0)  # stale only once its process has gone
    if not lock.tryLock():
        raise QgsProcessingException("The engine is being installed already; wait for that to end.")
    # Not mkdtemp: made by a QGIS that was run as an administrator, it would be closed to the user.
    folder = engine.home() / f"env-{uuid.uuid4().hex[:8]}"
    try:
        folder.mkdir()
        python = _build(folder, request, pins, QgsProcessingMultiStepFeedback(4, feedback))
    except BaseException:
        _remove(folder)
        raise
    else:
        engine.register(python, pins)
        for spent in {*engine.home().glob("env-*"), engine.home() / _DOWNLOADS} - {folder}:
            _remove(spent)
    finally:
        lock.unlock()
    return python


def _remove(folder: Path) -> None:
    QDir(str(folder)).removeRecursively()  # unlike shutil, it takes paths past Windows' 260 letters


def _build(
    folder: Path, request: str, pins: Sequence[str], steps: QgsProcessingMultiStepFeedback
) -> Path:
    uv = [_fetch_uv(steps), f"--directory={engine.home()}"]  # away from any project's settings
    environment = {
        **_proxy(),
        "UV_SYSTEM_CERTS": "true",  # behind a company's proxy, no others are trusted
        "UV_PYTHON_INSTALL_DIR": str(engine.home() / "python"),
        "UV_CACHE_DIR": str(engine.home() / _DOWNLOADS),
        **clean_environment(),
    }
    steps.setCurrentStep(1)
    create = [*uv, "venv", "--no-project", "--allow-existing", "--python", request, str(folder)]
    _create(create, environment, steps)

    steps.setCurrentStep(2)
    python = folder / ("Scripts/python.exe" if _WINDOWS else "bin/python")
    pip = [*uv, "pip", "install", f"--python={python}", "--compile-bytecode", "--only-binary=:all:"]
    entries = _entries(pins)
    build = _torch_build(steps) if TORCH in pins else None
    hashed = [entry for entry in entries if not (build and entry.startswith(_OF_A_BUILD))]
    listed = folder / "requirements.txt"
    listed.write_text("\n".join(hashed), encoding="utf-8")
    pinned = ["--no-deps", "--require-hashes", "-r", str(listed)]
    _run("Installing the libraries", [*pip, *pinned], environment, steps)
    if build:  # it brings CUDA's libraries, and finds all else that it needs installed
        torch = [entry.split()[0] for entry in entries if entry.startswith("torch")]
        for_card = [f"--torch-backend={build}", *torch]
        _run("Installing PyTorch for this GPU", [*pip, *for_card], environment, steps)
    if _WINDOWS:
        cpp_runtime.share_newest(folder)

    steps.setCurrentStep(3)
    steps.setProgressText("Testing the engine")
    engine.call(python, DOCTOR, {}, steps)
    return python


def _create(
    command: Sequence[str], environment: Mapping[str, str], feedback: QgsProcessingFeedback
) -> None:
    """On Windows, a Python that is there already is the last resort.

    Anaconda's has a C++ runtime beside it, which is loaded in place of ours however old it is.
    """
    if _WINDOWS:
        try:
            return _run("Fetching Python", [*command, "--managed-python"], environment, feedback)
        except QgsProcessingException:
            if feedback.isCanceled():
                raise
    return _run("Creating the environment", command, environment, feedback)


def _entries(pins: Sequence[str]) -> list[str]:
    """Each library once, with its hashes."""
    texts = ((engine.REQUIREMENTS / name).read_text(encoding="utf-8").strip() for name in pins)
    return sorted({entry for text in texts for entry in re.split(r"\n(?=\S)", text)})


def _torch_build(feedback: QgsProcessingFeedback) -> str | None:
    """The build that this GPU needs from PyTorch's own index, or None to take PyPI's.

    uv's own choice goes by the driver alone, and on Intel's graphics takes one that we cannot use.
    """
    if sys.platform == "darwin":
        return None
    card = None
    if program := shutil.which("nvidia-smi"):
        with Child([program, *machine.CARD_QUERY], clean_environment()) as child:
            card = machine.best_card(child.output(feedback))
    build = machine.cuda_build(card) if card else None
    if not build:
        feedback.pushWarning(
            f"{machine.why_no_gpu(card)}, so the engine will use the CPU; run this again if you "
            "change the GPU or its driver."
        )
    return None if build == machine.PYPI_BUILD.get(sys.platform) else build


def _fetch_uv(feedback: QgsProcessingFeedback) -> str:
    """uv is one program that needs no Python, and finds or downloads a suitable one."""
    folder = engine.home() / "uv"
    _remove(folder)
    pip = [_qgis_python(), "-m", "pip", "install", "--disable-pip-version-check", "--no-user"]
    pip += ["--no-cache-dir", "--target", str(folder)]
    pip += ["--require-hashes", "-r", str(engine.REQUIREMENTS / "uv.txt")]
    environment = {**_proxy(), **os.environ}  # QGIS's Python needs QGIS's settings
    try:
        _run("Fetching uv", pip, environment, feedback)
    except QgsProcessingException as error:
        if feedback.isCanceled():
            raise
        if "No module named pip" not in str(error):
            # Before 24.2, pip trusts only its own list, which has no company's proxy in it.
            pip += ["--cert", str(_system_certificates())]
            # These would overrule that, and PostGIS's installer leaves one pointing at nothing.
            environment = {k: v for k, v in environment.items() if k not in CERTIFICATES}
            _run("Fetching uv with the system's certificates", pip, environment, feedback)
    found = shutil.which("uv", path=folder / "bin") or shutil.which("uv")
    if not found:
        raise QgsProcessingException(
            "QGIS's Python has no pip; install it (the package python3-pip) or uv, and run this "
            "again."
        )
    return found


def _system_certificates() -> Path:
    path = engine.home() / "certificates.pem"
    path.write_bytes(b"".join(bytes(c.toPem()) for c in QSslConfiguration.systemCaCertificates()))
    return path


def _qgis_python() -> str:
    """On Windows and macOS `sys.executable` is QGIS itself."""
    program, prefix = Path(sys.executable).parent, Path(sys.prefix)
    # In the macOS bundle only this wrapper tells Python where its library is.
    if wrapper := shutil.which("python", path=prefix.parent / "MacOS"):
        return wrapper
    places = (prefix, prefix / "bin", program, program / "bin")
    path = os.pathsep.join(str(place) for place in places)
    names = ("python{}.{}".format(*sys.version_info), "python3", "python")
    return next(filter(None, (shutil.which(name, path=path) for name in names)), "python3")


def _proxy() -> dict[str, str]:
    """That of QGIS's network options, or else the system's, as pip and uv expect it."""
    proxies = [QgsNetworkAccessManager.instance().fallbackProxy()]
    if not getproxies():  # they find a fixed one themselves, but not one that a script chooses
        proxies += QNetworkProxyFactory.systemProxyForQuery(QNetworkProxyQuery(QUrl(_OUTSIDE)))[:1]
    kinds = (QNetworkProxy.ProxyType.HttpProxy, QNetworkProxy.ProxyType.HttpCachingProxy)
    proxy = next((proxy for proxy in proxies if proxy.type() in kinds), None)
    if proxy is None:
        return {}
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    return {"HTTPS_PROXY": f"http://{login}{proxy.hostName()}:{proxy.port()}"}


def _run(
    step: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    feedback: QgsProcessingFeedback,
) -> None:
    feedback.setProgressText(step)
    try:
        child = Child(command, environment)
    except OSError as error:
        raise QgsProcessingException(
            f"{command[0]} could not start ({error.strerror}); name an existing Python instead."
        ) from error
    with child:
        for line in child.output(feedback):
            feedback.pushConsoleInfo(line)
    if child.status:
        raise QgsProcessingException(
            f"{step} failed ({child.ending()}); check the log above, the network and the free "
            "disk space, and run this again."
        )
