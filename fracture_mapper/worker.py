"""The worker is the engine's end of a call from QGIS: one process for one operation.

QGIS runs this file as a script in the engine's Python and talks to it in lines of JSON.

    in   {"operation": name, "values": {...}}
    out  {"event": "started", "pid": ...}
    out  {"event": "progress", "fraction": ..., "label": ...}   any number of these
    out  {"event": "finishing"}                                 the outputs are about to appear
    in   any line                                               QGIS has let go of those files
    out  {"event": "done", "summary": {...}, "lines": [...]}

A fault that the user can mend ends it with {"event": "failed", "message": ...}. The end of the
input cancels the work, so the worker also stops when QGIS goes away.

The operation "live" stays running after "started", and answers the workbench until the input ends.
commands/live/engine.py has that protocol.
"""

from __future__ import annotations

import _thread
import importlib.util
import io
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

OLDEST_PYTHON = (3, 11)
PROGRESS_INTERVAL_S = 0.1
TIDYING_S = 10
CANCELLED = 130
LIVE = "live"


class Caller:
    """The line to QGIS, on private copies of the standard streams.

    Whatever a library prints then goes to the log. On Windows, a thread that waits on the real
    standard input would also block every import of a compiled module.
    """

    def __init__(self) -> None:
        self._in = os.fdopen(os.dup(0), "rb", buffering=0)
        self._out = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._may_finish = threading.Event()
        self._sending = threading.Lock()
        self._last_progress = (0.0, "")

    def request(self) -> Any:
        request = json.loads(self._in.readline())
        if request["operation"] != LIVE:
            threading.Thread(target=self._listen, daemon=True).start()
        return request

    def lines(self) -> Iterable[bytes]:
        return io.BufferedReader(self._in)

    def write(self, line: bytes) -> None:
        with self._sending:
            self._out.write(line + b"\n")

    def send(self, event: str, **fields: Any) -> None:
        self.write(json.dumps({"event": event, **fields}).encode())

    def progress(self, fraction: float, label: str) -> None:
        then, last_label = self._last_progress
        if label != last_label or time.monotonic() - then > PROGRESS_INTERVAL_S:
            self._last_progress = (time.monotonic(), label)
            self.send("progress", fraction=float(fraction), label=label)

    def ask_to_finish(self) -> None:
        self.send("finishing")
        while not self._may_finish.wait(0.05):  # an endless wait could not be interrupted
            pass

    def _listen(self) -> None:
        if self._in.readline():
            self._may_finish.set()
        else:
            _thread.interrupt_main()
            time.sleep(TIDYING_S)
            os._exit(CANCELLED)  # it is stuck, and QGIS is no longer there to kill it


def serve(caller: Caller) -> None:
    from fracture_mapper.commands.last_lines import last_lines
    from fracture_mapper.commands.runner import run
    from fracture_mapper.core.errors import FractureMapperError
    from fracture_mapper.core.process import tune_process
    from fracture_mapper.operations import OPERATIONS
    from fracture_mapper.operations.sheet import SHEET

    tune_process()
    request = caller.request()
    caller.send("started", pid=os.getpid())
    if request["operation"] == LIVE:
        from fracture_mapper.commands.live.engine import Engine

        Engine(caller.write).serve(caller.lines())
        os._exit(0)  # a thread may still be inside the network, which Python would wait for
    operation = {**OPERATIONS, SHEET.name: SHEET}[request["operation"]]
    try:
        summary = run(
            operation,
            request["values"],
            overwrite=True,  # QGIS's file dialog has asked already
            only_named=True,  # but only about the files that were named in it
            on_progress=caller.progress,
            before_publish=caller.ask_to_finish,
        )
    except FractureMapperError as error:
        caller.send("failed", message=str(error))
    else:
        caller.send("done", summary=summary, lines=last_lines(operation, summary))


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("it is older than Python {}.{}".format(*OLDEST_PYTHON))
    for number in (signal.SIGINT, signal.SIGTERM):  # so that unfinished files are removed
        signal.signal(number, signal.default_int_handler)
    try:
        serve(Caller())
    except (KeyboardInterrupt, BrokenPipeError):
        sys.exit(CANCELLED)


def load_own_package() -> None:
    """Make this folder `fracture_mapper`, without putting its neighbours on the path.

    They are other plugins, and the engine's Python may have another version installed.
    """
    spec = importlib.util.spec_from_file_location(
        "fracture_mapper", Path(__file__).with_name("__init__.py")
    )
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


if __name__ in ("__main__", "__mp_main__"):  # the second is a process that the engine spawns
    load_own_package()
if __name__ == "__main__":
    main()
