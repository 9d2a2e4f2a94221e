"""The table of sets, in which they are selected, hidden, renamed, recoloured and merged."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QItemSelectionModel, QSignalBlocker, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QColorDialog,
    QHeaderView,
    QMenu,
    QSizePolicy,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from .session import Session
from .widgets import action, button, row

_COLUMNS = {
    "Set": "Untick a set to hide it, which changes no number. Double-click to rename it.",
    "Direction": "Azimuth or rake, or dip and dip direction where the plane is known",
    "Share": "Of all trace length",
    "Spacing": "The mean. With a * it is apparent, and the true spacing may be closer.",
    "Persist.": "Half the set's length is in traces this long",
}
_MOST_ROWS = 7  # before the table scrolls
_COLOUR, _UNCHECKED = Qt.ItemDataRole.UserRole, Qt.CheckState.Unchecked


class SetsTable(QWidget):
    picked = pyqtSignal(list, bool)  # fids, and whether they add to the selection

    def __init__(self) -> None:
        super().__init__()
        self._session: Session | None = None
        self._rows: list[dict[str, Any]] = []
        self._is_picking = self._has_selection = False
        self.table = table = QTreeWidget()
        table.setHeaderLabels(list(_COLUMNS))
        for index, tip in enumerate(_COLUMNS.values()):
            table.headerItem().setToolTip(index, tip)
        table.setRootIsDecorated(False)
        table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.itemSelectionChanged.connect(self._pick)
        table.itemChanged.connect(self._item_changed)
        self.rename = action(self, "Rename", "Rename the chosen set", self._rename)
        table.itemDoubleClicked.connect(lambda: self.rename.trigger())
        self.recolour = action(self, "Colour", "Recolour the chosen set", self._choose_colour)
        self.merge = action(self, "Merge", "Make one set of the chosen sets", self._merge)
        self.move_to = action(self, "Move to", "Move the selected traces to a set", lambda: None)
        self.targets = QMenu(self)
        self.targets.aboutToShow.connect(self._list_targets)
        mover = button(self.move_to)
        mover.setMenu(self.targets)
        mover.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(table)
        layout.addWidget(row(*map(button, (self.rename, self.recolour, self.merge)), mover, None))

    def draw(self, session: Session) -> None:
        table, rows = self.table, session.numbers.get("sets", [])
        is_same = [r["set_id"] for r in rows] == [r["set_id"] for r in self._rows]
        hidden = session.legend.hidden_sets()
        with QSignalBlocker(table):
            if not is_same or session is not self._session:  # else a name may be half typed
                table.clear()
                table.addTopLevelItems([QTreeWidgetItem() for _ in rows])
            self._session, self._rows = session, rows
            for item, values in self._items():
                for index, text in enumerate(_cells(values)):
                    item.setText(index, text)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                if (colour := session.legend.colour(values)) != item.data(0, _COLOUR):
                    item.setData(0, _COLOUR, colour)
                    item.setIcon(0, _swatch(colour))
                state = _UNCHECKED if values["set_id"] in hidden else Qt.CheckState.Checked
                if session.legend.is_by_set:
                    item.setCheckState(0, state)
                else:  # another style has no entry to untick
                    item.setData(0, Qt.ItemDataRole.CheckStateRole, None)
        lines = min(max(len(rows), 1), _MOST_ROWS)
        height = lines * max(table.sizeHintForRow(0), table.fontMetrics().height())
        table.setFixedHeight(table.header().sizeHint().height() + height + 6)

    def mark(self, fids: set[int]) -> None:
        """Light up the sets that the selected traces are in."""
        if not self._is_picking:
            with QSignalBlocker(self.table):
                for item, values in self._items():
                    item.setSelected(not fids.isdisjoint(values["fids"]))
        self._has_selection = bool(fids)
        self.enable()

    def enable(self) -> None:
        """Not while an edit is being measured, since that may give the sets other numbers."""
        is_ready = bool(self._session and self._rows and not self._session.is_busy)
        count = len(self._chosen()) if is_ready else 0
        self.rename.setEnabled(count == 1)
        self.recolour.setEnabled(count == 1)
        self.merge.setEnabled(count > 1)
        self.move_to.setEnabled(is_ready and self._has_selection)

    def _items(self) -> list[tuple[QTreeWidgetItem, dict[str, Any]]]:
        return [(self.table.topLevelItem(n), values) for n, values in enumerate(self._rows)]

    def _chosen(self) -> list[dict[str, Any]]:
        return [values for item, values in self._items() if item.isSelected()]

    def _do(self, ask: str, **arguments: Any) -> None:
        if self._session:
            self._session.do(ask, lambda: arguments)

    def _pick(self) -> None:
        self._is_picking = True
        self.picked.emit([fid for values in self._chosen() for fid in values["fids"]], False)
        self._is_picking = False

    def _rename(self) -> None:
        for item in self.table.selectedItems()[:1]:
            self.table.setCurrentItem(item, 0, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.table.editItem(item, 0)

    def _item_changed(self, item: QTreeWidgetItem) -> None:
        values = self._rows[self.table.indexOfTopLevelItem(item)]
        if item.text(0) != values["name"]:
            self._do("set", set_id=values["set_id"], name=item.text(0))
        elif self._session:
            self._session.legend.hide(values["set_id"], item.checkState(0) == _UNCHECKED)

    def _choose_colour(self) -> None:
        (values,), (item,) = self._chosen(), self.table.selectedItems()
        dialog = QColorDialog(item.data(0, _COLOUR), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(
            lambda colour: self._do("set", set_id=values["set_id"], colour=colour.name())
        )
        dialog.open()

    def _merge(self) -> None:
        self._do("merge", set_ids=[values["set_id"] for values in self._chosen()])

    def _list_targets(self) -> None:
        self.targets.clear()
        sets = [(item.icon(0), values) for item, values in self._items() if values["set_id"]]
        for swatch, text, set_id in (
            *((swatch, values["name"], values["set_id"]) for swatch, values in sets),
            (QIcon(), "A new set", "new"),
            (QIcon(), "Random", 0),
            (QIcon(), "Wherever the analysis puts them", None),
        ):
            entry = self.targets.addAction(swatch, text.replace("&", "&&"))
            entry.triggered.connect(lambda _, set_id=set_id: self._move(set_id))

    def _move(self, set_id: int | str | None) -> None:
        if session := self._session:
            selected = session.layers.traces.selectedFeatureIds
            session.do("move", lambda: {"fids": selected(), "set_id": set_id})


def _cells(values: dict[str, Any]) -> list[str]:
    share = values["length_share"]
    spacing = _metres(values["spacing_m"])
    return [
        values["name"],
        values["direction"],
        "" if share is None else f"{share:.0%}",
        f"{spacing}*" if spacing and values["is_apparent"] else spacing,
        _metres(values["persistence_m"]),
    ]


def _metres(size: float | None) -> str:
    return "" if size is None else f"{size:.{2 if size < 1 else 1 if size < 100 else 0}f} m"


def _swatch(colour: QColor) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(colour)
    return QIcon(square)
