"""Puts each point's name where it covers the fewest other names, points and lines."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from membench.reports.render.charts.chart import Part, plain, wrapped
from membench.reports.render.charts.colours import translucent

# In pixels: the smallest plot in which the names must stay clear, then a letter, a line and a dot.
_WIDTH, _HEIGHT = 330, 280
_LETTER, _LINE, _DOT = 7, 16, 7
_NARROW_WIDTH = 260  # Of a plot that shrinks to fit a phone, rather than scrolls.
# The places to try, nearest first: the side of the point (1 is right), and the pixels above it.
_PLACES = [(1, 0), (-1, 0)]
_PLACES += [(side, sign * rise) for rise in (20, 36, 52, 68, 84) for sign in (1, -1) for side in (1, -1)]


class Point(NamedTuple):
    """A point to label, placed from 0 to 1 across the plot. Its whisker runs from `low` to `high`."""

    name: str
    colour: str
    x: float
    y: float
    low: float
    high: float


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def overlap(self, other: "_Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.top, other.top) - max(self.bottom, other.bottom)
        return max(width, 0) * max(height, 0)


def point_labels(
    points: Sequence[Point], steps: Sequence[tuple[float, float]], *, narrow: bool
) -> list[Part]:
    """Return annotations that also avoid the stepped line through `steps`.

    One that is above or below its point gets a leader line, or it could be taken for a neighbour's.
    """
    width = _NARROW_WIDTH if narrow else _WIDTH
    plot = _Box(0, 0, width, _HEIGHT)
    centres = [(point.x * width, point.y * _HEIGHT) for point in points]
    taken = [_Box(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in centres]
    taken += [_line(point.x * width, point.low, point.x * width, point.high) for point in points]
    for (x, y), (next_x, next_y) in pairwise((x * width, y) for x, y in steps):
        taken += [_line(x, y, next_x, y), _line(next_x, min(y, next_y), next_x, max(y, next_y))]
    annotations = []
    for point, (x, y) in zip(points, centres, strict=True):
        lines = wrapped(point.name, 21)
        boxes = {(side, rise): _box(x, y + rise, side, lines) for side, rise in _PLACES}
        clashes = {
            place: round(sum(map(box.overlap, taken)) + box.overlap(box) - box.overlap(plot)) + abs(place[1])
            for place, box in boxes.items()
        }
        side, rise = min(clashes, key=clashes.__getitem__)
        taken.append(boxes[side, rise])
        annotations.append(
            {
                "text": "<br>".join(map(plain, lines)),
                "align": "left" if side > 0 else "right",
                "font": {"size": 13},
                "xref": "paper",
                "yref": "paper",
                "x": point.x,
                "y": point.y,
                "xanchor": "left" if side > 0 else "right",
                "yanchor": "middle",
                "ax": side * (_DOT + 2),
                "ay": -rise,
                "arrowhead": 0,
                "arrowwidth": 1,
                "arrowcolor": translucent(point.colour, 0.8 if rise else 0),
            }
        )
    return annotations


def _line(left: float, bottom: float, right: float, top: float) -> _Box:
    """Return a line's box. `left` and `right` are pixels, and the others run from 0 to 1."""
    return _Box(left - 0.5, bottom * _HEIGHT - 0.5, right + 0.5, top * _HEIGHT + 0.5)


def _box(x: float, y: float, side: int, lines: Sequence[str]) -> _Box:
    width, height = _LETTER * max(map(len, lines)), _LINE * len(lines)
    middle = x + side * (_DOT + 2 + width / 2)
    return _Box(middle - width / 2, y - height / 2, middle + width / 2, y + height / 2)
