"""The active result's numbers, diagram and sets, and the selection that they share with the map."""

from __future__ import annotations

from qgis.core import Qgis, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QComboBox, QGraphicsOpacityEffect, QGridLayout, QVBoxLayout, QWidget

from .diagram import POLES, Diagram
from .link import Answer
from .session import Session
from .sets import SetsTable
from .widgets import column, label, row

_RANDOM = QColor("#A6A6A6")  # fine black lines recede on the map, but black petals would not


class Figures(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._session: Session | None = None
        self._layer: QgsVectorLayer | None = None
        self._drawn: Answer | None = None
        self.diagram, self.sets, self.warnings = Diagram(), SetsTable(), label()
        self.kind = QComboBox()
        self.kind.addItems(["Stereonet", "Rose"])
        self.headlines = QWidget()
        self.headlines.setGraphicsEffect(QGraphicsOpacityEffect(self.headlines))
        QGridLayout(self.headlines).setContentsMargins(8, 0, 0, 0)
        self.headlines.layout().setVerticalSpacing(2)
        self.warnings.setStyleSheet("color: #5F3B00; background: #FFF3CD; padding: 4px")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self._top = row(self.diagram, column(None, self.headlines, self.kind, None))
        layout.addWidget(self._top, 1)
        layout.addWidget(self.sets)
        layout.addWidget(self.warnings)
        layout.addStretch()
        self.kind.activated.connect(self._redraw)
        self.diagram.picked.connect(self._select)
        self.sets.picked.connect(self._select)

    def resizeEvent(self, _: object) -> None:
        """The diagram takes spare height only as far as it can use it."""
        self._top.setMaximumHeight(max(self.diagram.width(), self._top.sizeHint().height()))

    def use(self, session: Session | None) -> None:
        if self._session:
            self._session.legend.restyled.disconnect(self._redraw)
        if self._layer and not sip.isdeleted(self._layer):
            self._layer.selectionChanged.disconnect(self._mark)
        self._session, self._layer, self._drawn = session, None, None
        if session:
            self._layer = session.layers.traces
            self._layer.selectionChanged.connect(self._mark)
            session.legend.restyled.connect(self._redraw)

    def draw(self) -> None:
        if not (session := self._session):
            return
        if self._layer is not session.layers.traces:
            self.use(session)
        # Numbers that are about to change must not look final.
        self.headlines.graphicsEffect().setEnabled(not session.is_current)
        self.headlines.graphicsEffect().setOpacity(0.35)
        self.setVisible(bool(session.numbers))
        if session.numbers is not self._drawn:
            self._redraw()
        self.sets.enable()

    def _redraw(self) -> None:
        if not (session := self._session):
            return
        self._drawn = numbers = session.numbers
        hidden = session.legend.hidden_sets()
        shown = (values for values in numbers.get("sets", ()) if values["set_id"] not in hidden)
        colours = {values["set_id"]: session.legend.colour(values) for values in shown}
        if 0 in colours and len(colours) > 1:
            colours[0] = _RANDOM
        has_poles = any(map(numbers.get, POLES))
        self.kind.setVisible(has_poles)
        self.diagram.draw(numbers, colours, has_poles and self.kind.currentIndex() == 0)
        self.sets.draw(session)
        self._list(numbers.get("headlines", []))
        self.warnings.setText("\n\n".join(numbers.get("warnings", ())))
        self.warnings.setVisible(bool(self.warnings.text()))
        self._mark()
        self._top.layout().activate()
        self.resizeEvent(None)

    def _list(self, headlines: list[dict[str, str]]) -> None:
        grid = self.headlines.layout()
        while grid.count():
            sip.delete(grid.takeAt(0).widget())
        for line, headline in enumerate(headlines):
            value = label(headline["text"], wraps=False)
            value.setStyleSheet("font-weight: bold")
            grid.addWidget(label(headline["label"], wraps=False), line, 0)
            grid.addWidget(value, line, 1, Qt.AlignmentFlag.AlignRight)

    def _mark(self) -> None:
        if self._layer:
            selected = set(self._layer.selectedFeatureIds())
            self.diagram.mark(selected)
            self.sets.mark(selected)

    def _select(self, fids: list[int], adds: bool) -> None:
        if self._layer and self._session:
            how = Qgis.SelectBehavior.AddToSelection if adds else Qgis.SelectBehavior.SetSelection
            self._layer.selectByIds(sorted({*fids} - {*self._session.legend.hidden_fids()}), how)
