"""Finds items in a measurement report."""

from tests.support.analysed import content_items


def about(report, name, meaning):
    """The items with this concept name in all groups of one structure."""
    groups = content_items(report, "Measurement Group")
    own = [group for group in groups if content_items(group, "Tracking Identifier")[0].TextValue == name]
    return [item for group in own for item in content_items(group, meaning)]


def numbers(items):
    return [float(item.MeasuredValueSequence[0].NumericValue) for item in items]


def code_values(items):
    return [item.ConceptCodeSequence[0].CodeValue for item in items]
