"""The map tools. Each turns a click or a stroke into a request, and the engine makes the edit."""

from __future__ import annotations

import math
from typing import Any

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsPointXY, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt.QtCore import QEvent, QObject, QPoint, Qt, pyqtSignal

from .layers import from_hex, to_hex
from .link import Answer
from .marks import CHECKED, COVER, PROPOSED, REMOVED, Mark, size_of, view_of
from .session import Session

# In screen pixels.
_REACH = 8  # how far from a trace a click may fall
_SHAKE = 4  # how far a click may slip before it is a stroke
_GUIDE_STEP = 60  # between the points that guide a dragged trace, so that a wobble is not followed
BRUSH_RADII = (4, 20, 80)  # least, first and greatest


class Tool(QgsMapTool):
    """A click or a stroke. Its points are kept in the result's CRS, so the map may move."""

    name = title = hint = ""
    colour = PROPOSED
    picks = False  # whether it lights up the trace that a click would take

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.session: Session | None = None
        self.mark = Mark(canvas, self.colour)
        self._stroke: list[QgsPointXY] = []
        self._pressed_at = QPoint()
        self._is_reversed = False
        self.setCursor(Qt.CursorShape.CrossCursor)

    @property
    def layer(self) -> QgsVectorLayer:
        return self.session and self.session.layers.traces

    def use(self, session: Session | None) -> None:
        self.cancel()
        self.session = session

    def cancel(self) -> None:
        self._stroke = []
        self.mark.clear()

    def activate(self) -> None:
        super().activate()
        self.canvas().installEventFilter(self)

    def deactivate(self) -> None:
        self.canvas().removeEventFilter(self)
        self.cancel()
        super().deactivate()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave and not self._stroke:
            self._left()
        return False

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if self.session and event.button() == Qt.MouseButton.LeftButton:
            self._stroke, self._pressed_at = [self._point(event)], event.pixelPoint()
            self._is_reversed = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if not self.session:
            return
        if not self._stroke:
            self._hover(self._point(event))
        elif self._extend(event):
            self._draw(self._stroke)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self.cancel()
        elif self._stroke:
            self._extend(event)
            stroke, self._stroke = self._stroke, []
            self._finish(stroke)

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.cancel()

    def _point(self, event: QgsMapMouseEvent) -> QgsPointXY:
        return self.toLayerCoordinates(self.layer, event.pixelPoint())

    def _size(self, pixels: float) -> float:
        return size_of(self.canvas(), self.layer, pixels)

    def _extend(self, event: QgsMapMouseEvent) -> bool:
        moved = event.pixelPoint() - self._pressed_at
        is_stroke = len(self._stroke) > 1 or math.hypot(moved.x(), moved.y()) > _SHAKE
        if is_stroke and (point := self._point(event)) != self._stroke[-1]:
            self._stroke.append(point)
        return is_stroke

    def _hover(self, point: QgsPointXY) -> None:
        if not (self.picks and self.session):
            return
        reach, at = self._size(_REACH), QgsGeometry.fromPointXY(point)
        request = QgsFeatureRequest(at.boundingBox().buffered(reach)).setNoAttributes()
        hidden = set(self.session.legend.hidden_fids())
        shapes = (f.geometry() for f in self.layer.getFeatures(request) if f.id() not in hidden)
        near = [shape for shape in shapes if shape.distance(at) <= reach]
        self.mark.show(sorted(near, key=at.distance)[:1], self.layer)

    def _left(self) -> None:
        self.mark.clear()

    def _draw(self, stroke: list[QgsPointXY]) -> None:
        self.mark.show([_shape(stroke)], self.layer)

    def _arguments(self, stroke: list[QgsPointXY]) -> dict[str, Any]:
        return {"points": [[p.x(), p.y()] for p in stroke], "reach": self._size(_REACH)}

    def _finish(self, stroke: list[QgsPointXY]) -> None:
        """The stroke stays on the map until its edit does, and the next may begin at once."""
        self._draw(stroke)
        self._send(self._arguments(stroke))

    def _send(self, arguments: dict[str, Any]) -> None:
        waiting, self.mark = self.mark, Mark(self.canvas(), self.colour)
        if self.session:
            self.session.do(self.name, lambda: arguments, lambda _: waiting.clear())


def _shape(points: list[QgsPointXY]) -> QgsGeometry:
    if len(points) == 1:
        return QgsGeometry.fromPointXY(points[0])
    return QgsGeometry.fromPolylineXY(points)


class _Following(Tool):
    """Its lines follow the fracture, so the engine gets the view ready beforehand."""

    def use(self, session: Session | None) -> None:
        super().use(session)
        self._prepare()

    def activate(self) -> None:
        super().activate()
        self.canvas().mapCanvasRefreshed.connect(self._prepare)
        self._prepare()

    def deactivate(self) -> None:
        if self.isActive():
            self.canvas().mapCanvasRefreshed.disconnect(self._prepare)
        super().deactivate()

    def _prepare(self) -> None:
        if self.session and self.isActive():
            self.session.ask("view", lambda _: None, extent=view_of(self.canvas(), self.layer))


class Trace(_Following):
    name, title = "trace", "Trace"
    hint = (
        "Click each end of a fracture, and the line follows it. Shift+click to steer it through "
        "a point on the way, or drag roughly along it."
    )

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._clicks: list[QgsPointXY] = []
        self._mouse = QgsPointXY()
        self._dots = Mark(canvas, self.colour)

    def cancel(self) -> None:
        super().cancel()
        self._keep([])

    def keyPressEvent(self, event: Any) -> None:
        if self._clicks and event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self._keep(self._clicks[:-1])
            self.mark.clear()
            self._hover(self._mouse)
            event.ignore()  # which tells QGIS not to delete the selected features
        super().keyPressEvent(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton and len(self._clicks) > 1:
            self._end(self._clicks)  # as QGIS's own tools end a line
        else:
            super().canvasReleaseEvent(event)

    def _keep(self, clicks: list[QgsPointXY]) -> None:
        self._clicks = clicks
        self._dots.show(map(QgsGeometry.fromPointXY, clicks), self.layer)

    def _left(self) -> None:
        pass

    def _hover(self, point: QgsPointXY) -> None:
        def previewed(answer: Answer) -> None:
            if clicks is self._clicks:
                self.mark.show([from_hex(answer["shape"])], self.layer)

        clicks, self._mouse = self._clicks, point
        if clicks and self.session:
            self.session.ask("preview", previewed, **self._arguments([*clicks, point]))

    def _finish(self, stroke: list[QgsPointXY]) -> None:
        points = [*self._clicks, *_thinned(stroke, self._size(_GUIDE_STEP))]
        if len(points) > 1 and points[-1].distance(points[-2]) < self._size(_SHAKE):
            points.pop()  # a double click
        if len(points) == 1 or self._is_reversed:
            self._keep(points)
        else:
            self._end(points)

    def _end(self, points: list[QgsPointXY]) -> None:
        if self.mark.shape.isNull():
            self._draw(points)
        self._keep([])
        self._send(self._arguments(points))


def _thinned(stroke: list[QgsPointXY], step: float) -> list[QgsPointXY]:
    if len(stroke) == 1:
        return stroke
    line = _shape(stroke)
    parts = max(round(line.length() / step), 1)
    between = (line.interpolate(line.length() * n / parts).asPoint() for n in range(1, parts))
    return [stroke[0], *between, stroke[-1]]


class Join(_Following):
    name, title = "join", "Join"
    hint = "Click in the gap between two pieces, or drag from one to the other."


class Split(Tool):
    name, title, picks = "split", "Split", True
    hint = "Click a trace where it should part, or drag across several."


class Erase(Tool):
    name, title, picks, colour = "erase", "Erase", True, REMOVED
    hint = "Click a trace, or drag across several."


class Cover(Tool):
    name, title, colour = "cover", "Cover", COVER
    hint = (
        "Paint over plants, soil or shadow to leave them out, or draw a ring round them. "
        "Hold Shift to give ground back; Shift+click clears a whole patch."
    )
    resized = pyqtSignal(int)
    radius = BRUSH_RADII[1]

    def resize(self, radius: int) -> None:
        self.radius = min(max(radius, BRUSH_RADII[0]), BRUSH_RADII[-1])
        self.resized.emit(self.radius)

    def wheelEvent(self, event: Any) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            turn = event.angleDelta().y() or event.angleDelta().x()  # macOS turns it sideways
            self.resize(self.radius + int(math.copysign(max(self.radius / 5, 1), turn)))
            self._hover(self.toLayerCoordinates(self.layer, event.position().toPoint()))
            event.accept()
        else:
            event.ignore()

    def _hover(self, point: QgsPointXY) -> None:
        self._is_reversed = False
        self._draw([point])

    def _draw(self, stroke: list[QgsPointXY]) -> None:
        self.mark.colour = CHECKED if self._is_reversed else COVER
        self.mark.show([_shape(stroke).buffer(self._size(self.radius), 6)], self.layer)

    def _arguments(self, stroke: list[QgsPointXY]) -> dict[str, Any]:
        points = super()._arguments(stroke)["points"]
        return {"points": points, "radius": self._size(self.radius), "hide": not self._is_reversed}


class MarkChecked(Tool):
    name, title, colour = "check", "Checked", CHECKED
    hint = (
        "Drag a box over ground where every fracture is now traced, and nothing else is. "
        "Teaching learns from that ground alone. Hold Shift to take it off."
    )

    def _box(self, stroke: list[QgsPointXY]) -> QgsGeometry:
        """Square to the screen, however the result's CRS lies."""
        first, last = (
            self.toCanvasCoordinates(self.toMapCoordinates(self.layer, stroke[n])) for n in (0, -1)
        )
        ring = (first, QPoint(last.x(), first.y()), last, QPoint(first.x(), last.y()))
        return QgsGeometry.fromPolygonXY([[self.toLayerCoordinates(self.layer, p) for p in ring]])

    def _draw(self, stroke: list[QgsPointXY]) -> None:
        self.mark.show([self._box(stroke)], self.layer)

    def _arguments(self, stroke: list[QgsPointXY]) -> dict[str, Any]:
        return {"shape": to_hex(self._box(stroke)), "checked": not self._is_reversed}

    def _finish(self, stroke: list[QgsPointXY]) -> None:
        if self._box(stroke).area() > self._size(_SHAKE) ** 2:
            super()._finish(stroke)
        else:
            self.cancel()


TOOLS = (Trace, Join, Split, Erase, Cover, MarkChecked)
