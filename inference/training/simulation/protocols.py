"""The passes of usual liver protocols, and what a scanner's headers say about each."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from inference.domain.protocol import Agent, Phase
from inference.domain.study import Acquisition, Modality
from inference.training.simulation.tissues import KNOTS_S, USUAL_SECONDS, Moment, ScanConditions

SINGLE_PHASE = (Moment(Phase.PORTAL),)
THREE_PHASE = (Moment(Phase.PRECONTRAST), Moment(Phase.ARTERIAL), Moment(Phase.PORTAL))
FOUR_PHASE = (*THREE_PHASE, Moment(Phase.DELAYED))
GADOXETATE_FIVE_PHASE = (*THREE_PHASE, Moment(Phase.TRANSITIONAL), Moment(Phase.HEPATOBILIARY))
UNENHANCED_MR = tuple(map(Moment, (Phase.IN_PHASE, Phase.OPPOSED_PHASE, Phase.T2, Phase.DWI, Phase.ADC)))

PORTAL_FROM_S, LATE_FROM_S, HEPATOBILIARY_FROM_S = 48.0, 120.0, 600.0
AGENT_NAMES = {Agent.IODINE: "Iohexol 350", Agent.EXTRACELLULAR: "Gadobutrol", Agent.GADOXETATE: "Gadoxetate disodium"}
NAMES = {
    Phase.PRECONTRAST: "pre contrast",
    Phase.ARTERIAL: "arterial",
    Phase.PORTAL: "portal venous",
    Phase.DELAYED: "delayed",
    Phase.TRANSITIONAL: "transitional",
    Phase.HEPATOBILIARY: "hepatobiliary",
}
ORIGINAL = ("ORIGINAL", "PRIMARY", "M", "ND")
GRADIENT_ECHO = Acquisition(
    image_type=ORIGINAL, scanning_sequence=("GR",), is_3d=True, repetition_ms=6.7, flip_degrees=10, field_tesla=1.5
)
SPIN_ECHO = replace(GRADIENT_ECHO, scanning_sequence=("SE",), scan_options=("FS",), is_3d=False, flip_degrees=90)
DIFFUSION = replace(SPIN_ECHO, scanning_sequence=("EP",), repetition_ms=5200, echo_ms=62)
UNENHANCED = {
    Phase.IN_PHASE: replace(GRADIENT_ECHO, series_description="Ax T1 in phase", echo_ms=4.76),
    Phase.OPPOSED_PHASE: replace(GRADIENT_ECHO, series_description="Ax T1 opposed phase", echo_ms=2.38),
    Phase.T2: replace(SPIN_ECHO, series_description="Ax T2 FS", repetition_ms=3200, echo_ms=88),
    Phase.DWI: replace(DIFFUSION, series_description="Ax DWI b800", b_value=800),
    Phase.ADC: replace(DIFFUSION, series_description="Ax ADC", image_type=("DERIVED", "PRIMARY", "DIFFUSION", "ADC")),
}


def passes_at(seconds: Iterable[float], agent: Agent) -> tuple[Moment, ...]:
    """A dynamic series with any number of passes, each named by its time since the injection."""
    return tuple(Moment(_phase_at(time, agent), time) for time in seconds)


def acquisition_of(moment: Moment, exam: ScanConditions, injection: datetime) -> Acquisition:
    """What the headers of a simulated volume say: its name, its sequence, its time and the agent."""
    if exam.modality is Modality.CT:
        name = f"Liver {NAMES[moment.phase]}"
        facts = Acquisition(series_description=name, image_type=("ORIGINAL", "PRIMARY", "AXIAL"), kernel="STANDARD")
    elif moment.phase in UNENHANCED:
        facts = UNENHANCED[moment.phase]
    else:
        name = f"Ax T1 FS {NAMES[moment.phase]}"
        facts = replace(GRADIENT_ECHO, series_description=name, scan_options=("FS",), repetition_ms=4.2, echo_ms=1.9)
    facts = replace(facts, body_part="LIVER", protocol_name="Liver multiphase")
    if moment.phase not in USUAL_SECONDS:
        return replace(facts, time=injection - timedelta(minutes=1 if moment.phase is Phase.PRECONTRAST else 8))
    time = injection + timedelta(seconds=moment.time_s)
    return replace(facts, time=time, injection_time=injection, contrast_agent=AGENT_NAMES[exam.agent])


def _phase_at(seconds: float, agent: Agent) -> Phase:
    if seconds <= KNOTS_S[0]:
        return Phase.PRECONTRAST
    if seconds < LATE_FROM_S:
        return Phase.ARTERIAL if seconds < PORTAL_FROM_S else Phase.PORTAL
    if agent is not Agent.GADOXETATE:
        return Phase.DELAYED
    return Phase.TRANSITIONAL if seconds < HEPATOBILIARY_FROM_S else Phase.HEPATOBILIARY
