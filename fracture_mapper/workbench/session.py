"""A session keeps one result's layers and its engine in step.

Every edit lives in QGIS, in a layer's edit buffer, and the engine is told all of them after each
change. So an engine that dies is simply started and told again. Each event here only records what
is wanted; `_drive` then asks for whatever is missing.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..operations.analysis import ANALYSE
from ..processing.engine import in_dialog_terms
from .history import Edit, History
from .layers import Refusal, ResultLayers
from .legend import Legend
from .link import Answer, Link, Listener
from .replacing import Replacing
from .rewrites import Rewrites

_DEATHS, _DEATHS_WITHIN_S = 3, 60  # after which the engine waits for the user
_KEEPING_MS = 10_000


@dataclass
class _Task:
    """Something that the user has asked for. They are done one at a time, in order."""

    name: str
    arguments: Callable[[], dict[str, Any]]  # read when its turn comes, as saving changes fids
    ended: Callable[[bool], None]  # told whether it was done
    is_asked: bool = False
    answer: Answer = field(default_factory=dict)


class Session(QObject):
    changed = pyqtSignal()  # anything that the dock shows
    outdated = pyqtSignal()  # answers given so far are about other traces
    applied = pyqtSignal()  # a step
    said = pyqtSignal(str)
    failed = pyqtSignal(str)

    def __init__(self, path: Path, is_digitising: Callable[[], bool], parent: QObject) -> None:
        """`is_digitising` says whether one of QGIS's own tools may be halfway through a shape."""
        super().__init__(parent)
        self.path = path
        self.layers = ResultLayers(path, self)
        self.legend = Legend(self.layers, self)
        self.link = Link(path, self)
        self.facts: Answer = {}  # the answer to `open`
        self.numbers: Answer = {}
        self.problem = ""  # why there are no numbers
        self.progress: dict[int, Answer] = {}  # of each slow request
        self.revision = 1
        self.save_count = 0  # of any layer, by any tool
        self._history = History(self.layers, self._say)
        self._replacing = Replacing(self.layers, self.failed.emit)
        self._rewrites = Rewrites(self.layers, self._history, self)
        self._is_digitising = is_digitising
        self._is_watched = self._is_open = self._wants_analysis = self._is_closed = False
        self._is_put_off = False  # the analysis, until editing ends
        self._told = self._measured = 0  # the revisions last sent, and last asked about
        self._keeping = self._analysing = 0  # the numbers of those requests
        self._unkept: list[Any] = []  # notes that are saved as far as QGIS knows
        self._refused: list[Any] = []  # and those that the file would not take, until the next save
        self._tasks: deque[_Task] = deque()
        self._deaths: deque[float] = deque(maxlen=_DEATHS)
        self._soon = QTimer(self, singleShot=True, timeout=self._drive)
        self.layers.edited.connect(self._edited)
        self.layers.stored.connect(self._stored)
        self.layers.replaced.connect(self.reopen)
        self.layers.closed.connect(self._left_editing)
        self.legend.hidden_changed.connect(self._edited)
        self._rewrites.noticed.connect(self.reopen)
        self._rewrites.warned.connect(self.failed)
        self.link.died.connect(self._died)
        self.link.idle.connect(self._soon.start)

    @property
    def is_current(self) -> bool:
        """Whether the numbers are those of the map as it is now."""
        return self.numbers.get("revision") == self.revision

    @property
    def is_busy(self) -> bool:
        waiting = self._tasks or self._analysing or self._unkept or not self.is_current
        return bool(waiting and not self.problem)

    @property
    def needs_saving(self) -> bool:
        is_stale = self.facts.get("stale") and not self._analysing
        return bool(self.layers.is_modified or self._refused or is_stale)

    def watch(self, is_watched: bool) -> None:
        """Only a result that is being looked at keeps an engine running."""
        self._is_watched = is_watched
        self._soon.start()

    def ask(self, name: str, answered: Listener, /, **arguments: Any) -> None:
        """A question that changes nothing. If the traces change first, it gets no answer."""

        def heard(answer: Answer) -> None:
            if answer["event"] == "done" and answer["revision"] == self.revision:
                answered(answer)
            elif answer["event"] == "failed":
                self._say(answer["message"])

        if self._bring_up_to_date():
            self._ask(name, heard, **arguments)

    def fetch(self, name: str, answered: Listener) -> None:
        """A question that must be answered, though it may take a new engine. Empty if it fails."""
        task = _Task(name, dict, lambda is_done: answered(task.answer if is_done else {}))
        self._tasks.append(task)
        self._soon.start()

    def do(
        self,
        name: str,
        arguments: Callable[[], dict[str, Any]],
        ended: Callable[[bool], None] = lambda _: None,
    ) -> None:
        """Have the engine work out an edit, and apply it."""
        self._tasks.append(_Task(name, arguments, ended))
        self.retry()

    def save(self, ended: Callable[[bool], None] = lambda _: None) -> None:
        """Save every layer, and bring the file's own numbers up to date."""
        self.do("save", dict, ended)

    def apply(self, edit: Edit) -> bool:
        revision = self.revision
        self._rewrites.look()
        if revision != self.revision:  # it names features that the file no longer has
            self._say("The file had just changed; do that again.")
            return False
        try:
            self._history.apply(edit)
        except Refusal as refusal:
            self.failed.emit(str(refusal))
            return False
        for table in edit["layers"].keys() - {"sets", "readings"}:
            self.layers.show(table)
        self.applied.emit()
        return True

    def retry(self) -> None:
        if self.problem:
            self.problem = ""
            self._deaths.clear()
            self.reopen()
        self._drive()

    def reopen(self) -> None:
        """The file has changed."""
        self._is_open, self.facts = False, {**self.facts, "stale": None}
        self._edited()

    def close(self) -> None:
        self._keep([])
        if self._unkept and self._bring_up_to_date():
            self.link.wait_for(self._keeping, _KEEPING_MS)
        if self._replacing.is_under_way:
            self.link.wait_for(self._analysing, _KEEPING_MS)
        self._is_closed = True
        self.link.stop(wait=True)
        self._replacing.end()
        self.legend.close()
        self._end_tasks()
        self.layers.bind({})
        self.deleteLater()

    def _say(self, text: str) -> None:
        if not sip.isdeleted(self):  # QGIS's history outlives the plugin
            self.said.emit(text)

    def _edited(self) -> None:
        self.revision += 1
        if len(self._deaths) < _DEATHS:
            self.problem = ""
        self._soon.start()

    def _stored(self, table: str) -> None:
        self.save_count += 1
        self.reopen()
        self._wants_analysis = self._is_watched
        if table == "traces":
            self._keep(self._history.take_notes())
            try:
                self.layers.commit(self._history.taken_along)
            except Refusal as refusal:
                self.failed.emit(str(refusal))

    def _keep(self, notes: list[Any]) -> None:
        if notes or self._refused:
            self._unkept, self._refused = self._refused + self._unkept + notes, []
            self._keeping = 0

    def _left_editing(self) -> None:
        if not self.layers.traces.isEditable():
            taken_along, self._history.taken_along = self._history.taken_along, set()
            for layer in filter(None, map(self.layers.by_table.get, taken_along)):
                if not layer.isModified():
                    layer.rollBack()
        self._wants_analysis |= self._is_put_off
        self._edited()

    def _drive(self) -> None:
        if self._is_closed:
            return
        self._rewrites.look()
        is_needed = self._is_watched or self._tasks or self._unkept or self._wants_analysis
        if not is_needed:
            if self.link.is_idle:
                self.link.stop()
                self._forget_engine()
        elif self._bring_up_to_date():
            self._start_task()
            if self._bring_up_to_date():  # the task may have been to save
                self._measure()
                self._analyse()
        self.changed.emit()

    def _bring_up_to_date(self) -> bool:
        """Tell the engine all that it lacks. False if it cannot be asked anything just now."""
        if self._is_closed or self._replacing.is_under_way or len(self._deaths) == _DEATHS:
            return False
        if self._unkept and not self._keeping:
            if not self.link.pid:
                self._open()
            notes = self._unkept
            self._keeping = self._ask("keep", lambda answer: self._kept(notes, answer), notes=notes)
            self._is_open = False
        if not self._is_open:
            self._open()
        if self._told != self.revision:
            self._told = self.revision
            self.link.tell(
                "edits",
                revision=self.revision,
                layers=self.layers.unsaved(),
                notes=self._refused + self._history.notes,
                hidden=self.legend.hidden_fids(),
            )
            self.outdated.emit()
        return True

    def _ask(self, name: str, listener: Listener, /, **arguments: Any) -> int:
        def heard(answer: Answer) -> None:
            self.progress.pop(answer["id"], None)
            if answer["event"] == "failed":
                answer["message"] = in_dialog_terms(answer["message"], ANALYSE)
            if answer["event"] == "progress":
                self.progress[answer["id"]] = answer
            else:
                listener(answer)
            self._soon.start()

        return self.link.ask(name, heard, **arguments)

    def _open(self) -> None:
        def opened(answer: Answer) -> None:
            if answer["event"] == "done" and self._is_open and answer["id"] == number:
                self.facts = answer
            elif answer["event"] == "failed":
                self._give_up(answer["message"])

        self._is_open, self._told, self._measured = True, 0, 0
        number = self._ask("open", opened, result=str(self.path))

    def _kept(self, notes: list[Any], answer: Answer) -> None:
        if answer["event"] == "failed":
            self._refused += [note for note in notes if note not in self._refused]
            self._wants_analysis = False
            self._edited()
            self.failed.emit(answer["message"])
            if self._is_saving:
                self._end_task(False)
        self._unkept = [note for note in self._unkept if note not in notes]

    def _measure(self) -> None:
        def measured(answer: Answer) -> None:
            if revision != self.revision:
                return
            if answer["event"] == "done":
                self.numbers = answer
                self.legend.show(answer)
            elif answer["event"] == "failed":
                self.numbers, self.problem = {}, self.problem or answer["message"]

        if self._is_watched and self._measured != self.revision:
            self._measured = revision = self.revision
            self._ask("numbers", measured)

    def _start_task(self) -> None:
        if not self._tasks or self._tasks[0].is_asked:
            return
        task = self._tasks[0]
        task.is_asked = True
        if task.name != "save":
            self._ask(task.name, lambda answer: self._answered(task, answer), **task.arguments())
            return
        try:
            self.layers.commit()
            self._keep([])
            self._wants_analysis = True
        except Refusal as refusal:
            self.failed.emit(str(refusal))
            self._end_task(False)

    def _answered(self, task: _Task, answer: Answer) -> None:
        if not self._tasks or task is not self._tasks[0]:
            return
        if answer["event"] == "failed":
            self.failed.emit(answer["message"])
            self._end_task(False)
        elif answer["event"] == "dropped" or answer["revision"] != self.revision:
            task.is_asked = False
        elif "edit" not in answer:
            task.answer = answer
            self._end_task(True)
        elif answer["edit"]:
            self._end_task(self.apply(answer["edit"]))
        else:
            self._say(answer.get("message") or "That changed nothing.")
            self._end_task(False)

    def _end_task(self, is_done: bool) -> None:
        self._tasks.popleft().ended(is_done)
        self._soon.start()

    def _end_tasks(self) -> None:
        while self._tasks:
            self._end_task(False)

    @property
    def _is_saving(self) -> bool:
        return bool(self._tasks) and self._tasks[0].name == "save" and self._tasks[0].is_asked

    def _analyse(self) -> None:
        """After a save, rewrite the file's own numbers, unless editing has gone on."""
        if not self._wants_analysis or self._analysing or self.facts.get("stale") is None:
            return
        if self._unkept:  # the file is not yet whole
            return
        if self.facts["stale"] and not self.layers.is_modified:
            self._analysing = self._ask("save", self._analysed)
        else:
            self._end_analysis(not self.layers.is_modified)

    def _analysed(self, answer: Answer) -> None:
        if answer["event"] == "finishing":
            is_free = self._is_saving or not (self._tasks or self._is_digitising())
            is_free = is_free and self._replacing.begin()
            self._wants_analysis, self._is_put_off = False, not is_free
            self.link.tell("finish" if is_free else "cancel", of=answer["id"])
            return
        self._analysing = 0
        self._replacing.end()
        if answer["event"] == "failed":
            self.failed.emit(f"Your edits are saved, but not analysed. {answer['message']}")
        if answer["event"] != "dropped" or not self._wants_analysis:
            self._end_analysis(answer["event"] == "done")

    def _end_analysis(self, is_done: bool) -> None:
        self._wants_analysis = False
        if self._is_saving:
            self._end_task(is_done)

    def _died(self, cause: str) -> None:
        now = time.monotonic()
        while self._deaths and now - self._deaths[0] > _DEATHS_WITHIN_S:
            self._deaths.popleft()
        self._deaths.append(now)
        self._forget_engine()
        self._replacing.end()
        if len(self._deaths) == _DEATHS:
            self._give_up(cause)
        self._soon.start()

    def _give_up(self, cause: str) -> None:
        self.numbers, self.problem, self._wants_analysis = {}, cause, False
        self._end_tasks()

    def _forget_engine(self) -> None:
        self._is_open, self._keeping, self._analysing = False, 0, 0
        self.progress.clear()
        if self._tasks:
            self._tasks[0].is_asked = False
