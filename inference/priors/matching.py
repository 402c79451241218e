"""Which lesion of the prior study is which of today's, once both lie in the same place."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from inference.imaging.grid import Point

# The error that remains inside the liver after two studies are registered.
SLACK_MM = 10.0
# Among neighbours, prefer the one of similar size: twice the width costs a third of the greatest allowed distance.
SIZE_WEIGHT = 0.5


@dataclass(frozen=True)
class Ball:
    """A lesion as a sphere of the same centre and volume."""

    centre_mm: Point
    volume_ml: float

    @property
    def radius_mm(self) -> float:
        return float(np.cbrt(3000 * self.volume_ml / (4 * np.pi)))

    def distance_mm(self, other: "Ball") -> float:
        return float(np.linalg.norm(np.subtract(self.centre_mm, other.centre_mm)))

    def holds(self, other: "Ball") -> bool:
        return self.distance_mm(other) <= self.radius_mm


def match(current: list[Ball], prior: list[Ball]) -> dict[int, int]:
    """The best one-to-one pairing, from indices of `current` to those of `prior`."""
    if not current or not prior:
        return {}
    ours, theirs = (np.array([ball.centre_mm for ball in balls]) for balls in (current, prior))
    now_mm, then_mm = np.array([[ball.radius_mm] for ball in current]), np.array([ball.radius_mm for ball in prior])
    apart = np.linalg.norm(ours[:, None] - theirs, axis=2) / (SLACK_MM + np.maximum(now_mm, then_mm))
    costs = apart + SIZE_WEIGHT * np.abs(np.log(now_mm / then_mm))
    # Gains fall steeply with cost, so that one good pair is not broken up to make two poor ones.
    gains = np.where(apart <= 1, np.exp(-2 * costs), 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if gains[row, column] > 0}
