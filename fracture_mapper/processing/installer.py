"""`installengine` builds the engine's private Python environment, or adopts an existing one.

Each attempt builds in a new folder, and becomes the engine only after a real inference. So an
interrupted or failed attempt changes nothing, and the next one reuses what was downloaded.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFile,
)
from qgis.PyQt.QtCore import QLockFile
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..operations.mapping import DOCTOR
from . import engine
from .child import Child, clean_environment
from .names import TAGS
from .parameters import ANY_FILE

PYTHON_VERSIONS = ">=3.11,<3.15"
_WINDOWS = sys.platform == "win32"


class InstallEngine(QgsProcessingAlgorithm):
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
        self.addParameter(
            QgsProcessingParameterBoolean("TORCH", "Add GPU and training support (PyTorch)", False)
        )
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
            engine.register(python, None)
        else:
            python = install(self.parameterAsBoolean(parameters, "TORCH", context), feedback)
        feedback.pushInfo("The engine is ready. Try “Map the sample” or “Map fractures”.")
        if os.environ.get(engine.VARIABLE):
            feedback.pushWarning(f"It will not be used while {engine.VARIABLE} is set.")
        return {"OUTPUT": str(python)}


def install(with_torch: bool, feedback: QgsProcessingFeedback) -> Path:
    engine.home().mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(engine.home() / "install.lock"))
    lock.setStaleLockTime(0)  # stale only once its process has gone
    if not lock.tryLock():
        raise QgsProcessingException("The engine is being installed already; wait for that to end.")
    folder = Path(tempfile.mkdtemp(prefix="env-", dir=engine.home()))
    requirements = "torch.txt" if with_torch else "engine.txt"
    try:
        python = _build(folder, requirements, QgsProcessingMultiStepFeedback(4, feedback))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    else:
        engine.register(python, requirements)
        for earlier in set(engine.home().glob("env-*")) - {folder}:
            shutil.rmtree(earlier, ignore_errors=True)
    finally:
        lock.unlock()
    return python


def _build(folder: Path, requirements: str, steps: QgsProcessingMultiStepFeedback) -> Path:
    uv = _fetch_uv(steps)
    environment = {
        **_qgis_proxy(),
        "UV_SYSTEM_CERTS": "true",  # behind a company's proxy, no others are trusted
        "UV_PYTHON_INSTALL_DIR": str(engine.home() / "python"),
        **clean_environment(),
    }
    steps.setCurrentStep(1)
    create = [uv, "venv", "--no-project", "--allow-existing", "--python", PYTHON_VERSIONS]
    _run("Creating the environment", [*create, str(folder)], environment, steps)

    steps.setCurrentStep(2)
    python = folder / ("Scripts/python.exe" if _WINDOWS else "bin/python")
    pip = [uv, "pip", "install", "--python", str(python), "--no-deps", "--compile-bytecode"]
    pinned = engine.REQUIREMENTS / requirements
    hashed = ["--only-binary", ":all:", "--require-hashes", "-r", str(pinned)]
    _run("Installing the libraries", [*pip, *hashed], environment, steps)
    torch = re.findall(r"^torch(?:vision)?==\S+", pinned.read_text(encoding="utf-8"), re.MULTILINE)
    if torch and _WINDOWS:  # there, only PyTorch's own builds of these versions have CUDA
        for_driver = ["--torch-backend", "auto", "--reinstall", *torch]
        _run("Installing PyTorch for this GPU", [*pip, *for_driver], environment, steps)

    steps.setCurrentStep(3)
    steps.setProgressText("Testing the engine")
    engine.call(python, DOCTOR, {}, steps)
    return python


def _fetch_uv(feedback: QgsProcessingFeedback) -> str:
    """uv is one program that needs no Python, and finds or downloads a suitable one."""
    folder = engine.home() / "uv"
    shutil.rmtree(folder, ignore_errors=True)
    pip = [_qgis_python(), "-m", "pip", "install", "--disable-pip-version-check", "--no-user"]
    pinned = ["--require-hashes", "-r", str(engine.REQUIREMENTS / "uv.txt")]
    environment = {**_qgis_proxy(), **os.environ}  # QGIS's Python needs QGIS's settings
    try:
        _run("Fetching uv", [*pip, "--target", str(folder), *pinned], environment, feedback)
    except QgsProcessingException as error:
        if feedback.isCanceled() or "No module named pip" not in str(error):
            raise
    found = shutil.which("uv", path=folder / "bin") or shutil.which("uv")
    if not found:
        raise QgsProcessingException(
            "QGIS's Python has no pip; install it (the package python3-pip) or uv, and run this "
            "again."
        )
    return found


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


def _qgis_proxy() -> dict[str, str]:
    """The proxy of QGIS's network options, as pip and uv expect it."""
    proxy = QgsNetworkAccessManager.instance().fallbackProxy()
    kinds = QNetworkProxy.ProxyType
    if proxy.type() not in (kinds.HttpProxy, kinds.HttpCachingProxy):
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
