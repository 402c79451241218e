"""A protocol with the phases that a reader has set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from inference.domain.edits import EditKind, RecordedEdit, latest
from inference.domain.organs import Organs
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.study import Modality, Volume
from inference.phases import enhancement
from inference.phases.hounsfield import why_not_hounsfield
from inference.phases.identify import TIME_ORDER
from inference.phases.selection import Measure, choose_reference, unused

ONE_OF_A_KIND = (Phase.PRECONTRAST, Phase.T2, Phase.ADC, Phase.IN_PHASE, Phase.OPPOSED_PHASE)
ENHANCED = (Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED)
UPTAKE = (Phase.TRANSITIONAL, Phase.HEPATOBILIARY)


def with_corrections(
    protocol: Protocol, edits: Sequence[RecordedEdit], organs_of: Callable[[Volume], Organs]
) -> Protocol:
    """A correction is left out if its volume cannot be measured, and all are if no reference would remain."""
    if protocol.reference is None or not edits:
        return protocol
    modality = protocol.reference.volume.modality
    measure = cache(lambda volume: enhancement.measure(organs_of(volume)))
    calls = [_corrected(call, edits, modality, measure) for call in protocol.calls]
    named = {call.phase for call in calls if call.corrected_by}
    calls = [
        unused(call, "a reader named another series for this phase")
        if call.used and not call.corrected_by and call.phase in named and call.phase in ONE_OF_A_KIND
        else call
        for call in calls
    ]
    if (reference := choose_reference(calls, measure)) is None:
        return protocol
    calls.sort(key=lambda call: TIME_ORDER.index(call.phase) if call.phase in TIME_ORDER else len(TIME_ORDER))
    corrected = replace(protocol, calls=tuple(calls), reference=reference)
    if (agent := _agent(protocol.agent, {call.phase for call in corrected.used}, named, modality)) is protocol.agent:
        return corrected
    return replace(corrected, agent=agent, agent_reason="It follows from the phases that a reader set.")


def _corrected(call: PhaseCall, edits: Sequence[RecordedEdit], modality: Modality, measure: Measure) -> PhaseCall:
    last = latest((each for each in edits if call.volume.has_key(each.edit.volume or "")), EditKind.PHASE)
    if last is None or (phase := last.edit.phase) is None:
        return call
    if phase is not Phase.OTHER and not call.used and not _can_be_used(call.volume, phase, modality, measure):
        return call
    return replace(
        call,
        phase=phase,
        confidence=1.0,
        reasons=(f"Set by {last.by}. The node took it for {call.phase}.",),
        arterial_timing=last.edit.arterial_timing,
        seconds=call.seconds if phase is call.phase else None,
        used=phase is not Phase.OTHER,
        corrected_by=last.by,
    )


def _can_be_used(volume: Volume, phase: Phase, modality: Modality, measure: Measure) -> bool:
    if volume.modality is not modality or not volume.is_axial:
        return False
    if modality is Modality.CT and (volume.acquisition.map_unit or why_not_hounsfield(volume.pixels)):
        return False
    return phase in (Phase.DWI, Phase.ADC) or measure(volume).shows_liver


def _agent(agent: Agent, used: set[Phase], named: set[Phase], modality: Modality) -> Agent:
    if not named.isdisjoint(UPTAKE):
        return Agent.GADOXETATE
    if used <= {*ONE_OF_A_KIND, Phase.DWI}:
        return Agent.NONE
    if agent in (Agent.NONE, Agent.UNKNOWN) and not named.isdisjoint(ENHANCED):
        return Agent.IODINE if modality is Modality.CT else Agent.UNKNOWN
    return agent
