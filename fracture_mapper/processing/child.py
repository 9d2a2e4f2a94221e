"""A child is a program run for an algorithm: kept apart from QGIS's libraries, and cancellable."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import subprocess  # nosec B404
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from qgis.core import QgsProcessingException, QgsProcessingFeedback

GRACE_S = 1.0
POLL_S = 0.02

# These would point the child's own Python, GDAL, PROJ or Qt at QGIS's.
_QGIS_VARIABLES = (
    "PYTHON",
    "__PYVENV_LAUNCHER__",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PROJ_",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "GEOTIFF_CSV",
    "QT_",
    "QGIS_",
    "MPLBACKEND",
)
# Set to QGIS's own list, these would hide the system's, which has a company's proxy in it.
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")


class Cancelled(QgsProcessingException):
    def __init__(self) -> None:
        super().__init__("Cancelled; nothing was changed.")


def clean_environment() -> dict[str, str]:
    """QGIS's environment without QGIS in it. The user's proxy, certificates and GPU stay."""
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(_QGIS_VARIABLES)}
    for name in kept.keys() & _SEARCH_PATHS:
        folders = kept[name].split(os.pathsep)
        kept[name] = os.pathsep.join(f for f in folders if f and not _belongs_to_qgis(Path(f)))
    for name in kept.keys() & CERTIFICATES:
        if _came_with_qgis(Path(kept[name])):
            del kept[name]
    return kept


def _came_with_qgis(path: Path) -> bool:
    """From OSGeo4W, from conda, or in a macOS bundle."""
    roots = [os.environ.get(name) for name in ("OSGEO4W_ROOT", "CONDA_PREFIX")]
    roots += [str(folder) for folder in Path(sys.executable).parents if folder.suffix == ".app"]
    return any(path.is_relative_to(root) for root in roots if root)


def _belongs_to_qgis(folder: Path) -> bool:
    root = os.environ.get("OSGEO4W_ROOT")
    return bool(root and folder.is_relative_to(root)) or any(folder.glob("*qgis_core.*"))


class Child:
    """A context manager: when it ends, the program and all that it started have ended too."""

    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self.last_words = ""  # the last line that it wrote to standard error
        self._open_streams = 2
        self._lines: queue.SimpleQueue[tuple[bool, str | None]] = queue.SimpleQueue()
        # A list of arguments, which no shell sees.
        self._process = subprocess.Popen(  # nosec B603
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        for stream in (self._process.stdout, self._process.stderr):
            threading.Thread(target=self._read, args=(stream,), daemon=True).start()

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def ending(self) -> str:
        """How a program that failed came to its end, for use in a sentence."""
        status = self.status or 0
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        return f"{how}: {self.last_words.rstrip('.')}" if self.last_words else how

    def send(self, line: str) -> None:
        if self._process.stdin:
            with contextlib.suppress(OSError):  # it has died, which its status will tell
                print(line, file=self._process.stdin, flush=True)

    def output(self, feedback: QgsProcessingFeedback) -> Iterator[str]:
        """Yield its standard output until it ends, and log its standard error."""
        while self._open_streams or self.status is None:
            if feedback.isCanceled():
                raise Cancelled
            try:
                is_output, line = self._lines.get(timeout=POLL_S)
            except queue.Empty:
                if self.status is not None:
                    self._kill()  # what it left running would hold the streams open
                continue
            if line is None:
                self._open_streams -= 1
            elif is_output:
                yield line
            elif line:
                self.last_words = line.strip()
                feedback.pushConsoleInfo(line)

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.close()  # asks the engine to tidy up and stop
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_S)
        self._kill()
        self._process.wait()

    def _read(self, stream: IO[str]) -> None:
        is_output = stream is self._process.stdout
        with stream:
            for line in stream:
                self._lines.put((is_output, line.rstrip()))
        self._lines.put((is_output, None))

    def _kill(self) -> None:
        with contextlib.suppress(OSError):  # nothing is left to end
            if sys.platform == "win32":
                self._process.kill()  # an environment's python.exe takes the real one with it
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
