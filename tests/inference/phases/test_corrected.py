from inference.domain.edits import Edit, EditKind, RecordedEdit
from inference.domain.protocol import ArterialTiming, Phase
from inference.phases.corrected import with_corrections
from tests.support.protocols import CORONAL, DELAYED, NOON, PORTAL, UNENHANCED, called, organs_of, volume


def corrected(protocol, *changes, **fields):
    edits = [
        RecordedEdit(step, "anna", NOON, Edit(EditKind.PHASE, volume=each.key, phase=phase, **fields))
        for step, (each, phase) in enumerate(changes, start=1)
    ]
    return with_corrections(protocol, edits, organs_of)


def test_the_last_correction_counts_and_the_order_and_reference_follow():
    first, second = volume("", PORTAL), volume("", DELAYED)
    changes = (first, Phase.OTHER), (second, Phase.PORTAL), (first, Phase.ARTERIAL)
    protocol = corrected(called(first, second)[0], *changes)
    assert [(call.volume, call.phase) for call in protocol.used] == [(first, "arterial"), (second, "portal")]
    assert protocol.reference.volume is second and protocol.reference.corrected_by == "anna"


def test_an_arterial_phase_brings_its_timing_and_a_contrast_agent():
    plain = volume("", UNENHANCED)
    protocol = corrected(called(plain)[0], (plain, Phase.ARTERIAL), arterial_timing=ArterialTiming.EARLY)
    assert (protocol.agent, protocol.reference.arterial_timing) == ("iodine", "early")


def test_there_is_one_unenhanced_phase():
    plain, late = volume("", UNENHANCED), volume("", DELAYED)
    protocol = corrected(called(plain, late)[0], (late, Phase.PRECONTRAST))
    assert ([call.volume for call in protocol.used], protocol.agent) == ([late], "none")


def test_a_correction_that_cannot_be_analysed_is_left_out():
    axial, coronal = volume("", PORTAL), volume("", PORTAL, axes=CORONAL)
    protocol, _ = called(axial, coronal)
    assert corrected(protocol, (coronal, Phase.ARTERIAL)).used == protocol.used
    assert corrected(protocol, (axial, Phase.OTHER)) is protocol
