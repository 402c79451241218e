"""Gives each pass its contrast phase and time, from its name, the clock and its measured enhancement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality, Study
from inference.phases.agents import mr_agent, states_contrast
from inference.phases.evidence import (
    ENHANCED_PHASES,
    HINT,
    LATE_PHASES,
    LEANING,
    STATED,
    PhaseDecision,
    PhaseEvidence,
    weigh,
)
from inference.phases.names import Name, by_name
from inference.phases.passes import LONGEST_STUDY_SECONDS, Pass
from inference.phases.patterns.ct import patterns_on_ct
from inference.phases.patterns.mr import patterns_on_mr
from inference.phases.rules import Rules
from inference.phases.timing import USUAL_SECONDS, by_seconds

ONE_PHASE_SECONDS = 25.0  # passes that share a name and lie further apart are not all the phase that it says
DYNAMIC_STEP_SECONDS = 75.0  # only the first passes after an injection follow each other so closely
CREDIBLE_SECONDS = {
    Phase.PRECONTRAST: (-LONGEST_STUDY_SECONDS, 20.0),
    Phase.ARTERIAL: (8.0, 75.0),
    Phase.PORTAL: (30.0, 150.0),
    **dict.fromkeys(LATE_PHASES, (60.0, LONGEST_STUDY_SECONDS)),
}


@dataclass(frozen=True)
class Contrast:
    """The phase of each pass, its time since the injection, and the agent."""

    verdicts: Mapping[Pass, PhaseDecision]
    seconds: Mapping[Pass, float]
    agent: Agent
    agent_reason: str


@dataclass(frozen=True)
class _Injection:
    """When the contrast was injected, on the clock of the passes, and how far to trust that."""

    clock: float
    source: str
    weight: float
    anchor: Pass | None = None
    """The pass whose phase gave the time, and which the time therefore cannot confirm."""


def time_passes(study: Study, passes: Sequence[Pass], modality: Modality, rules: Rules) -> Contrast:
    """Weighs each pass's enhancement, name and time, and decides its phase."""
    patterns = patterns_on_ct(passes) if modality is Modality.CT else patterns_on_mr(passes)
    names = {p: p.name if _name_is_its_own(p, passes) else Name("", {}, None) for p in passes}
    hints = _by_order(passes, names, rules)

    def verdicts(agent: Agent, injection: _Injection | None) -> dict[Pass, PhaseDecision]:
        sources = {
            p: (
                _under(agent, patterns.evidence.get(p)),
                by_name(names[p], agent),
                _by_clock(p, injection, agent),
                hints.get(p),
            )
            for p in passes
        }
        return {p: weigh([evidence for evidence in sources[p] if evidence]) for p in passes}

    # The time of the injection may rest on the first phases, and the late phases rest on the time and the agent.
    agent = Agent.IODINE if modality is Modality.CT else Agent.UNKNOWN
    untimed = _phases(verdicts(agent, None))
    seconds = {p: delay for p in passes if (delay := names[p].seconds) and _is_credible(delay, untimed[p])}
    injection = _stated_injection(untimed) or _inferred_injection(untimed, seconds)
    if injection:
        seconds |= {p: p.clock - injection.clock for p in passes if p.clock is not None}
    phases = _phases(verdicts(agent, injection))
    agent, reason = (
        _ct_agent(phases, rules) if modality is Modality.CT else mr_agent(study, phases, seconds, patterns, rules)
    )
    return Contrast(verdicts(Agent.IODINE if modality is Modality.CT else agent, injection), seconds, agent, reason)


def _phases(verdicts: Mapping[Pass, PhaseDecision]) -> dict[Pass, Phase]:
    return {p: verdict.phase for p, verdict in verdicts.items()}


def _name_is_its_own(this: Pass, passes: Sequence[Pass]) -> bool:
    """Whether a name describes this pass, and is not the protocol's name on passes of different phases."""
    namesakes = [p for p in passes if p.name.text == this.name.text]
    clocks = [p.clock for p in namesakes if p.clock is not None]
    if not (this.name.phases or this.name.seconds):
        return True
    if len(clocks) == len(namesakes) and max(clocks) - min(clocks) <= ONE_PHASE_SECONDS:
        return True
    if this.volume.acquisition.pass_count > 1:
        return False
    is_repeatable = this.name.phases <= {Phase.PRECONTRAST, Phase.HEPATOBILIARY} and this.name.phases
    if len(namesakes) == len(passes) > 1:
        return False
    return bool(is_repeatable) or len(clocks) < 2


def _under(agent: Agent, evidence: PhaseEvidence | None) -> PhaseEvidence | None:
    """Gadoxetate has a transitional phase where other agents have a delayed one."""
    if evidence is None or not evidence.admits(Phase.DELAYED) or agent is not Agent.GADOXETATE:
        return evidence
    best = Phase.TRANSITIONAL if evidence.best is Phase.DELAYED else evidence.best
    return replace(evidence, best=best, allowed=evidence.allowed - {Phase.DELAYED})


def _by_clock(this: Pass, injection: _Injection | None, agent: Agent) -> PhaseEvidence | None:
    if injection is None or this.clock is None or this is injection.anchor:
        return None
    evidence = by_seconds(this.clock - injection.clock, agent, injection.source, injection.weight)
    if injection.anchor is None:
        return evidence
    return replace(evidence, arterial_timing=None)


def _by_order(passes: Sequence[Pass], names: Mapping[Pass, Name], rules: Rules) -> dict[Pass, PhaseEvidence]:
    """The first pass with contrast is arterial if it follows one without, and another follows it at once."""
    timed = sorted((p for p in passes if p.clock is not None), key=lambda p: p.clock or 0)

    def has_contrast(p: Pass) -> bool:
        named = "enhanced" in names[p].found or names[p].phases & ENHANCED_PHASES or names[p].seconds
        stated = states_contrast(p.volume.acquisition.contrast_agent, rules)
        return Phase.PRECONTRAST not in names[p].phases and bool(named or stated)

    first = next((index for index, p in enumerate(timed) if has_contrast(p)), 0)
    if not 0 < first < len(timed) - 1 or timed[first - 1].sequence != timed[first].sequence:
        return {}
    if (timed[first + 1].clock or 0) - (timed[first].clock or 0) > DYNAMIC_STEP_SECONDS:
        return {}
    return {
        timed[first]: PhaseEvidence("It is the first of a run of passes with contrast.", Phase.ARTERIAL, weight=HINT)
    }


def _is_credible(seconds: float, phase: Phase) -> bool:
    earliest, latest = CREDIBLE_SECONDS.get(phase, (-LONGEST_STUDY_SECONDS, LONGEST_STUDY_SECONDS))
    return earliest <= seconds <= latest


def _stated_injection(phases: Mapping[Pass, Phase]) -> _Injection | None:
    """The injection time in the headers, unless the passes contradict it: it is often typed in or copied."""
    for this in phases:
        stated = this.volume.acquisition
        if this.clock is None or not stated.time or not stated.injection_time:
            continue
        clock = this.clock + (stated.injection_time - stated.time).total_seconds()
        fits = all(_is_credible(p.clock - clock, phase) for p, phase in phases.items() if p.clock is not None)
        if fits and stated.injection_time != stated.time:
            return _Injection(clock, "The headers put it", STATED)
    return None


def _inferred_injection(phases: Mapping[Pass, Phase], named: Mapping[Pass, float]) -> _Injection | None:
    """The injection time, counted back from the first pass whose delay is named or usual for its phase."""
    for this in sorted((p for p in phases if p.clock is not None), key=lambda p: p.clock or 0):
        if delay := named.get(this) or USUAL_SECONDS.get(phases[this]):
            source = f"Counted from the {phases[this]} pass, it is about"
            return _Injection((this.clock or 0) - delay, source, (STATED + LEANING) / 2, this)
    return None


def _ct_agent(phases: Mapping[Pass, Phase], rules: Rules) -> tuple[Agent, str]:
    if set(phases.values()) <= {Phase.PRECONTRAST}:
        return Agent.NONE, "No series has contrast."
    if ENHANCED_PHASES & {*phases.values()} or any(
        states_contrast(p.volume.acquisition.contrast_agent, rules) for p in phases
    ):
        return Agent.IODINE, "It is a CT study with contrast."
    return Agent.UNKNOWN, "Neither the headers nor the images tell whether contrast was given."
