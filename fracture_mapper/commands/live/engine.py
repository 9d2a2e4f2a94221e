"""The live engine answers the workbench's requests, in lines of JSON.

    in   {"id": 7, "ask": name, ...arguments}
    out  {"id": 7, "event": "progress", "fraction": ..., "label": ...}   any number of these
    out  {"id": 7, "event": "done", "revision": ..., ...answer}          then one of these three
    out  {"id": 7, "event": "failed", "message": ...}
    out  {"id": 7, "event": "dropped"}                                   superseded or cancelled

All that it knows is in the last `open` and the last `edits`, so a restart loses nothing. It never
changes a layer: it answers with an edit, which QGIS makes and can undo. An edit holds only for the
`revision` that comes with it. Coordinates are in the traces' CRS, a shape is WKB in hexadecimal,
and `reach` is how near a click must be. draft.py gives the form of changes, edits and notes.

    ask                arguments                        answer
    open               result, image?                   image, why_no_image, surface, pixel,
                                                        sensitivity, stale
    edits              revision, layers, notes, hidden  none; it is all that is not yet saved
    cancel             of: an id                        none
    view*              extent                           once the probability there is ready
    preview*           points, reach                    shape, rough: it went by darkness alone
    trace, join,       points, reach                    edit, or null and a message
      split, erase
    cover              points, radius, hide             the same
    check              extent or shape, checked?        the same
    numbers*                                            headlines, summary, warnings, sets, rose,
                                                        poles, mean_poles, readings, unmeasured,
                                                        checked, sensitivity
    set                set_id, name?, colour?           edit
    merge              set_ids                          edit
    move               fids, set_id: or "new", or null  edit
    review*            limit?, extent?                  count, elsewhere, places
    sensitivity*       value, extent                    add, remove
    apply_sensitivity  value                            edit
    keep               notes                            once they are in the result
    save*                                               once the result is analysed in place
    finish             of: the id of a save             none
    teach                                               values, for the algorithm `train`

A newer request with a * drops an older one of its name, and `open` drops all. Before `save`
replaces the file it sends the event "finishing", and waits for `finish`. A further edit drops it.

Requests run in lanes, each a thread with its own copy of the result, so that slow work never holds
up the mouse. The copies are what makes that safe: GEOS and GDAL objects serve one thread.
"""

from __future__ import annotations

import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fracture_mapper.commands.live import (
    drawing,
    gestures,
    numbers,
    painting,
    review,
    saving,
    sensitivity,
    sets,
)
from fracture_mapper.commands.live.draft import Answer, Unsaved
from fracture_mapper.commands.live.working_copy import Opened, WorkingCopy
from fracture_mapper.core.errors import FractureMapperError, OptionError
from fracture_mapper.core.job import Job

HAND, NETWORK, NUMBERS, TRACING, FILE = LANES = ("hand", "network", "numbers", "tracing", "file")
# Work this young runs on, or a mouse that never rests would see no preview at all.
_BRIEF_S = 0.1
_TIDYING_S = 5
_SWITCH_S = 0.00005  # Python's own 5 ms would be paid at each array operation of a preview


class Handler(NamedTuple):
    lane: str
    answer: Callable[..., Answer]
    supersedes: bool = False


HANDLERS = {
    "open": Handler(HAND, saving.describe),
    "view": Handler(NETWORK, drawing.view, supersedes=True),
    "preview": Handler(HAND, drawing.preview, supersedes=True),
    "trace": Handler(HAND, drawing.trace),
    "join": Handler(HAND, gestures.join),
    "split": Handler(HAND, gestures.split),
    "erase": Handler(HAND, gestures.erase),
    "cover": Handler(HAND, painting.cover),
    "check": Handler(HAND, painting.check),
    "numbers": Handler(NUMBERS, numbers.numbers, supersedes=True),
    "set": Handler(NUMBERS, sets.describe),
    "merge": Handler(NUMBERS, sets.merge),
    "move": Handler(NUMBERS, sets.move),
    "review": Handler(NUMBERS, review.review, supersedes=True),
    "teach": Handler(NUMBERS, saving.teach),
    "sensitivity": Handler(TRACING, sensitivity.preview, supersedes=True),
    "apply_sensitivity": Handler(TRACING, sensitivity.apply),
    "save": Handler(FILE, saving.save, supersedes=True),
    "prepare": Handler(NETWORK, drawing.prepare, supersedes=True),  # asked by a preview
}


class Dropped(Exception):
    """Nobody wants the answer any more."""


@dataclass(eq=False)
class LiveRequest:
    id: int | None
    name: str
    arguments: dict[str, Any]
    opened: Opened
    unsaved: Unsaved
    dropped: bool = False
    decided: threading.Event = field(default_factory=threading.Event)  # to finish, or to drop it

    def drop(self) -> None:
        self.dropped = True
        self.decided.set()


class Engine:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._opened: Opened | None = None
        self._unsaved = Unsaved()
        self._pending: list[LiveRequest] = []
        self._turn = threading.Lock()
        self._hand_rests = threading.Event()
        self._hand_rests.set()
        self._queues = {lane: queue.SimpleQueue[LiveRequest | None]() for lane in LANES}

    def serve(self, lines: Iterable[bytes]) -> None:
        """Until the lines end."""
        sys.setswitchinterval(_SWITCH_S)
        lanes = [threading.Thread(target=self._work, args=[lane], daemon=True) for lane in LANES]
        for lane in lanes:
            lane.start()
        try:
            for line in lines:
                self._take(line)
        finally:
            self._drop(lambda _: True)
            for waiting in self._queues.values():
                waiting.put(None)
            deadline = time.monotonic() + _TIDYING_S
            for lane in lanes:
                lane.join(max(deadline - time.monotonic(), 0))

    def _take(self, line: bytes) -> None:
        number = None
        try:
            arguments = msgspec.json.decode(line, type=dict[str, Any])
            number, name = arguments.pop("id", None), arguments.pop("ask")
            self._dispatch(number, name, arguments)
        except Exception as error:
            self._fail(number, error)

    def _dispatch(self, number: int | None, name: str, arguments: dict[str, Any]) -> None:
        if name == "open":
            self._drop(lambda _: True)
            result, image = Path(arguments.pop("result")), arguments.pop("image", None)
            self._opened, self._unsaved = Opened(result, image and Path(image)), Unsaved()
        if not self._opened:
            raise OptionError("No result is open; choose one.")
        if name == "edits":
            self._unsaved = msgspec.convert(arguments, Unsaved)
            if self._unsaved.notes or any(self._unsaved.layers.values()):
                self._drop(lambda request: request.name == "save")
        elif name == "cancel":
            self._drop(lambda request: request.id == arguments["of"])
        elif name == "finish":
            for request in self._among(lambda request: request.id == arguments["of"]):
                request.decided.set()
        elif name == "keep":  # here and now, so that an `open` right behind it finds the notes
            self._drop(lambda request: request.name == "save")
            saving.keep(self._opened.result, **arguments)
            self._send(number, "done", revision=self._unsaved.revision)
        elif name in HANDLERS:
            self._queue(LiveRequest(number, name, arguments, self._opened, self._unsaved))
        else:
            raise OptionError(f"The engine does not know {name!r}; restart QGIS.")

    def _queue(self, request: LiveRequest) -> None:
        handler = HANDLERS[request.name]
        if handler.supersedes:
            self._drop(lambda other: other.name == request.name)
        with self._turn:
            self._pending.append(request)
        self._queues[handler.lane].put(request)

    def _among(self, chosen: Callable[[LiveRequest], bool]) -> list[LiveRequest]:
        with self._turn:
            return [request for request in self._pending if chosen(request)]

    def _drop(self, chosen: Callable[[LiveRequest], bool]) -> None:
        for request in self._among(chosen):
            request.drop()

    def _work(self, lane: str) -> None:
        with closing(WorkingCopy(waits=lane not in (HAND, NUMBERS))) as work:
            while request := self._queues[lane].get():
                try:
                    with self._ahead_of_the_others() if lane == HAND else nullcontext():
                        answer = self._answer(work, request, lane)
                    lacked = work.lacked if lane == HAND else set()
                    if lacked and request.name != "preview":
                        # It goes to wait for the network, ahead of ground that is only in view.
                        self._drop(lambda other: other.name in ("view", "prepare"))
                        self._queues[NETWORK].put(request)
                        continue
                    if lacked:
                        state = request.opened, request.unsaved
                        self._queue(LiveRequest(None, "prepare", {"tiles": lacked}, *state))
                    self._send(request.id, "done", revision=request.unsaved.revision, **answer)
                except Dropped:
                    self._send(request.id, "dropped")
                except Exception as error:
                    self._fail(request.id, error)
                with self._turn:
                    self._pending.remove(request)

    @contextmanager
    def _ahead_of_the_others(self) -> Iterator[None]:
        """Python runs one thread at a time, so they pause when they next report progress."""
        self._hand_rests.clear()
        try:
            yield
        finally:
            self._hand_rests.set()

    def _answer(self, work: WorkingCopy, request: LiveRequest, lane: str) -> Answer:
        told = started = time.monotonic()

        def on_progress(fraction: float, label: str) -> None:
            nonlocal told
            if lane != HAND:
                self._hand_rests.wait(_BRIEF_S)
            if request.dropped and time.monotonic() - started > _BRIEF_S:
                raise Dropped
            if time.monotonic() - told > _BRIEF_S and request.name != "preview":
                told = time.monotonic()
                self._send(request.id, "progress", fraction=fraction, label=label)

        def ask_to_finish() -> None:
            if not request.dropped:
                self._send(request.id, "finishing")
                request.decided.wait()
            if request.dropped:
                raise Dropped

        if request.dropped:
            raise Dropped
        work.begin(request.opened, request.unsaved, Job(on_progress), ask_to_finish)
        answer = HANDLERS[request.name].answer(work, **request.arguments)
        is_wanted = request.name == "preview" and request.opened is self._opened
        if request.dropped and not (is_wanted or request.name == "save"):
            raise Dropped
        return answer

    def _fail(self, number: int | None, error: Exception) -> None:
        message = str(error)
        if not isinstance(error, FractureMapperError):  # a fault of ours, which the log will show
            traceback.print_exception(error)
            message = f"The engine could not do that ({error!r}); nothing was changed."
        self._send(number, "failed", message=message)

    def _send(self, number: int | None, event: str, **fields: Any) -> None:
        if number is not None:
            self._write(
                msgspec.json.encode({"id": number, "event": event, **fields}, enc_hook=_plain)
            )


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
