"""Finding the engine's Python, and having it do one operation. `worker.py` has the protocol."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from ..operations.mapping import MAP
from ..operations.schema import OUTPUT_KINDS, Operation
from . import cpp_runtime
from .child import Child, clean_environment

VARIABLE = "FRACTURE_MAPPER_PYTHON"
INSTALLER_TITLE = "Install the engine"
REQUIREMENTS = Path(__file__).with_name("requirements")
WORKER = Path(__file__).parents[1] / "worker.py"

_INSTALLER = f"run “{INSTALLER_TITLE}” (fracturemapper:installengine) in the Processing Toolbox"


def home() -> Path:
    """The engine's folder: in the QGIS profile, where an upgrade of the plugin leaves it alone."""
    return Path(QgsApplication.qgisSettingsDirPath()).absolute() / "fracture-engine"


def register(python: Path, pins: Sequence[str] = ()) -> None:
    """Call a Python ready. `pins` names the files that it was built from, if we built it."""
    record = {"python": str(python), "requirements": " ".join(pins), "digest": _digest(pins)}
    home().mkdir(parents=True, exist_ok=True)
    draft = home() / "engine.draft"
    draft.write_text(json.dumps(record, indent=2), encoding="utf-8")
    draft.replace(home() / "engine.json")


def python() -> Path:
    if named := os.environ.get(VARIABLE):
        return Path(named)
    record = _record()
    if not record:
        raise QgsProcessingException(f"The engine is not installed yet; {_INSTALLER}.")
    if record["digest"] != _digest(installed_pins()):
        raise QgsProcessingException(
            f"This version of the plugin needs other libraries in its engine; {_INSTALLER}."
        )
    return Path(record["python"])


def installed_pins() -> list[str]:
    return str(_record().get("requirements") or "").split()


def _record() -> dict[str, Any]:
    try:
        return dict(json.loads((home() / "engine.json").read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError):
        return {}


def problem() -> str:
    """Why there is no engine and what to do, or nothing."""
    try:
        python()
    except QgsProcessingException as error:
        return str(error)
    return ""


def environment() -> dict[str, str]:
    # Without a safe path, the worker's folder would offer `errors` and `job` as top-level modules.
    return {**clean_environment(), "PYTHONSAFEPATH": "1", "PYTHONUTF8": "1"}


def call(
    interpreter: Path,
    operation: Operation,
    values: Mapping[str, Any],
    feedback: QgsProcessingFeedback,
    before_publish: Callable[[], None] | None = None,
) -> dict[str, Any]:
    """Do an operation and return its summary. Whatever goes wrong, no unfinished file is left."""
    try:
        child = Child([interpreter, WORKER], environment())
    except OSError as error:
        raise failure_to_start(interpreter, error.strerror) from error
    events: dict[str, Any] = {}  # the latest of each kind
    try:
        with child:
            child.send(json.dumps({"operation": operation.name, "values": values}, default=str))
            _converse(child, events, feedback, before_publish)
    finally:
        if "started" in events and "done" not in events:
            remove_unfinished(operation, values, events["started"]["pid"])
    if "done" in events:
        for line in events["done"]["lines"]:
            feedback.pushInfo(line)
        for warning in events["done"]["summary"]["warnings"]:
            feedback.pushWarning(in_dialog_terms(warning, operation))
        return dict(events["done"]["summary"])
    if "failed" in events:
        raise QgsProcessingException(in_dialog_terms(events["failed"]["message"], operation))
    if "started" not in events or child.last_words.startswith(("ModuleNotFound", "ImportError")):
        raise failure_to_start(interpreter, child.ending())
    raise QgsProcessingException(
        f"The engine crashed ({child.ending()}) and nothing was changed; make sure that there is "
        "enough free memory, run “Check the engine”, and report this log if it happens again."
    )


def _converse(
    child: Child,
    events: dict[str, Any],
    feedback: QgsProcessingFeedback,
    before_publish: Callable[[], None] | None,
) -> None:
    label = ""
    for line in child.output(feedback):
        if not line.startswith('{"event"'):  # from a start-up script, or from no Python at all
            feedback.pushConsoleInfo(line)
            continue
        message = json.loads(line)
        events[message["event"]] = message
        if message["event"] == "progress":
            feedback.setProgress(100 * message["fraction"])
            if label != message["label"]:
                label = message["label"]
                feedback.setProgressText(label)
        elif message["event"] == "finishing":
            if before_publish:
                before_publish()
            child.send("{}")
            # From here the outputs do appear, so a cancel would tell a lie.
            _converse(child, events, QgsProcessingFeedback(), None)
            return


def failure_to_start(interpreter: Path, cause: str | None) -> QgsProcessingException:
    named = os.environ.get(VARIABLE) == str(interpreter)
    remedy = f"mend or remove {VARIABLE}" if named else _INSTALLER
    if "DLL load failed" in str(cause):
        remedy = f"{cpp_runtime.REMEDY}, or if you have it, {remedy}"
    return QgsProcessingException(
        f"The engine could not start with {interpreter} ({cause}); {remedy}."
    )


def remove_unfinished(operation: Operation, values: Mapping[str, Any], pid: int) -> None:
    """Remove the scratch folders of a worker that had no time to do so itself."""
    for parameter in operation.parameters:
        if parameter.kind in OUTPUT_KINDS and values.get(parameter.name):
            output = Path(values[parameter.name])
            for place in (output.parent, output):
                for folder in place.glob(f".partial-{pid}-*"):
                    _remove(folder)


def _remove(folder: Path) -> None:
    """On Windows the real Python holds its files for a moment after its launcher has ended."""
    for _ in range(50):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
        time.sleep(0.1)


def in_dialog_terms(sentence: str, operation: Operation) -> str:
    """The engine speaks of `--pixel-size`, which this dialog or map's calls by its label."""
    options = (*MAP.options, *operation.options)
    labels = {option.flag: f"“{option.label}”" for option in options if option.in_qgis}
    return re.sub(r"(?<![^\s(])--[a-z-]+", lambda flag: labels.get(flag[0], flag[0]), sentence)


def _digest(pins: Sequence[str]) -> str | None:
    content = b"".join((REQUIREMENTS / name).read_bytes() for name in pins)
    return hashlib.sha256(content).hexdigest() if pins else None
