"""Brings a signed review into the coordinates of today's reference volume, which may be another than the reader's."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from inference.detection.reviewed import lapse
from inference.domain.aligned import AlignedStudy
from inference.domain.edits import Place, RecordedEdit
from inference.domain.organs import Organs
from inference.domain.protocol import Protocol
from inference.domain.review import Review, SignedLesion
from inference.domain.study import Volume
from inference.imaging.grid import Point
from inference.registration import register

Move = Callable[[Point], Point]


def moved(
    review: Review, protocol: Protocol, aligned: AlignedStudy, organs_of: Callable[[Volume], Organs]
) -> tuple[list[SignedLesion], list[str]]:
    """The findings that can be brought there, and a sentence on each verdict that cannot."""
    reference = aligned.reference.call.volume

    @cache
    def move_from(key: str) -> Move | None:
        if reference.has_key(key):
            return lambda point: point
        volume = next((call.volume for call in protocol.calls if call.volume.has_key(key)), None)
        if volume is None or not (found := register(organs_of(volume), organs_of(reference))).fits:
            return None
        return found.transform.TransformPoint

    lesions, lapsed = [], []
    for each in review.lesions:
        keys = {each.place.volume, *(edit.places[0].volume for edit in each.edits if edit.edit.points_mm)}
        moves = {key: move for key in keys if (move := move_from(key))}
        if moves.keys() == keys:
            place = _place(each.place, moves[each.place.volume], reference.key)
            lesions.append(replace(each, place=place, edits=tuple(_edit(edit, moves) for edit in each.edits)))
        elif each.edits:
            lapsed.append(lapse(each, "the series on which it was given is gone, or cannot be aligned with the others"))
    return lesions, lapsed


def _place(place: Place, move: Move, volume: str) -> Place:
    return replace(place, volume=volume, centre_mm=move(place.centre_mm), ends_mm=_shifted(place.ends_mm, move))


def _edit(recorded: RecordedEdit, moves: dict[str, Move]) -> RecordedEdit:
    if not recorded.edit.points_mm:
        return recorded
    points_mm = _shifted(recorded.edit.points_mm, moves[recorded.places[0].volume])
    return replace(recorded, edit=replace(recorded.edit, points_mm=points_mm))


def _shifted(points_mm: tuple[Point, ...], move: Move) -> tuple[Point, ...]:
    """All by the same amount, so that a diameter keeps its length and stays in one slice."""
    if not points_mm:
        return ()
    x, y, z = np.mean(points_mm, axis=0).tolist()
    return tuple(map(tuple, (np.array(points_mm) + np.subtract(move((x, y, z)), (x, y, z))).tolist()))
