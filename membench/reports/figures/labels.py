"""Puts each point's name where it covers the fewest other names and points."""

from collections.abc import Sequence
from typing import NamedTuple

from membench.reports.figures.chart import Part, plain, shortened
from membench.reports.figures.colours import translucent

# The smallest plot in which the names must still be clear, and their size, in pixels.
_WIDTH, _HEIGHT = 330, 280
_LETTER, _LINE, _DOT = 6.6, 16, 7
# Sideways (-1, 0 or 1) and upwards, nearest first.
_PLACES = [(1, 0), (-1, 0), (0, 17), (0, -17)]
_PLACES += [(side, sign * rise) for rise in (16, 32, 48, 64) for sign in (1, -1) for side in (1, -1)]


class Point(NamedTuple):
    """`x` and `y` run from 0 to 1 across the plot."""

    name: str
    colour: str
    x: float
    y: float


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def overlap(self, other: "_Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.top, other.top) - max(self.bottom, other.bottom)
        return max(width, 0) * max(height, 0)


def point_labels(points: Sequence[Point]) -> list[Part]:
    """Annotations. A name that had to move away is tied to its point by a line."""
    plot = _Box(0, 0, _WIDTH, _HEIGHT)
    centres = [(point.x * _WIDTH, point.y * _HEIGHT) for point in points]
    taken = [_Box(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in centres]
    annotations = []
    for point, (x, y) in zip(points, centres, strict=True):
        name = shortened(point.name, 21)
        boxes = {(side, rise): _box(x, y + rise, side, _LETTER * len(name)) for side, rise in _PLACES}
        clashes = {
            place: round(sum(map(box.overlap, taken)) + box.overlap(box) - box.overlap(plot))
            for place, box in boxes.items()
        }
        side, rise = min(clashes, key=clashes.__getitem__)
        taken.append(boxes[side, rise])
        annotations.append(
            {
                "text": plain(name),
                "font": {"size": 12},
                "xref": "paper",
                "yref": "paper",
                "x": point.x,
                "y": point.y,
                "xanchor": ("right", "center", "left")[side + 1],
                "yanchor": "middle",
                "ax": side * (_DOT + 2),
                "ay": -rise,
                "arrowhead": 0,
                "arrowwidth": 1,
                "arrowcolor": translucent(point.colour, 0.8 if side and rise else 0),
            }
        )
    return annotations


def _box(x: float, y: float, side: int, width: float) -> _Box:
    middle = x + side * (_DOT + 2 + width / 2)
    return _Box(middle - width / 2, y - _LINE / 2, middle + width / 2, y + _LINE / 2)
