"""Which contrast agent an MR study used."""

from collections.abc import Mapping, Sequence

from inference.domain.protocol import Agent, Phase
from inference.domain.scale import stated_conflict
from inference.domain.study import Study
from inference.phases.evidence import ENHANCED_PHASES
from inference.phases.passes import Pass
from inference.phases.patterns.shared import Patterns
from inference.phases.rules import Rules
from inference.phases.timing import GADOBENATE_UPTAKE_FROM_SECONDS

WAITED_FOR_UPTAKE_SECONDS = 15 * 60.0  # only a hepatobiliary agent keeps a patient on the table so long
WASHOUT_FROM_SECONDS = 150.0
WASHOUT_SHARE = 0.9  # of the liver's peak enhancement; with gadoxetate it stays level or rises


def states_contrast(text: str, rules: Rules) -> bool:
    """Whether the text of Contrast/Bolus Agent says that contrast was given. "None" and "oral" do not."""
    return bool(text) and "none" not in rules.find("agents", text)


def mr_agent(
    study: Study, phases: Mapping[Pass, Phase], seconds: Mapping[Pass, float], patterns: Patterns, rules: Rules
) -> tuple[Agent, str]:
    """The contrast agent of an MR study, and the reason.

    Where the evidence conflicts, gadoxetate is assumed: its late phases would otherwise be mistaken for washout.
    """
    stated = [volume.acquisition for volume in study.volumes]
    # The agent's own attribute comes first: a protocol keeps its name when another agent is drawn up.
    named = _named([a.contrast_agent for a in stated], rules) or _named(
        [study.description, *(a.series_description for a in stated), *(a.protocol_name for a in stated)], rules
    )
    if named and named[0] is Agent.GADOXETATE:
        return named
    if any(
        seconds.get(p, 0) < GADOBENATE_UPTAKE_FROM_SECONDS and (p in seconds or not named) for p in patterns.taken_up
    ):
        return Agent.GADOXETATE, "The liver takes the agent up."
    if named:
        return named
    if any(p.name.phases & {Phase.HEPATOBILIARY, Phase.TRANSITIONAL} for p in phases):
        return Agent.GADOXETATE, "A series is named for a phase that only a hepatobiliary agent has."
    if _washes_out(seconds, patterns):
        return Agent.EXTRACELLULAR, "The liver's enhancement falls in the late passes."
    if any(WAITED_FOR_UPTAKE_SECONDS <= late < GADOBENATE_UPTAKE_FROM_SECONDS for late in seconds.values()):
        return Agent.GADOXETATE, "A pass was made a quarter of an hour or more after the injection."
    given = any(states_contrast(a.contrast_agent, rules) for a in stated) or ENHANCED_PHASES & {*phases.values()}
    if given or Phase.UNDETERMINED in phases.values():
        return Agent.UNKNOWN, "Neither the headers nor the images tell the agent."
    return Agent.NONE, "No series has contrast."


def _named(texts: Sequence[str], rules: Rules) -> tuple[Agent, str] | None:
    found = {key: words for text in dict.fromkeys(texts) for key, words in rules.find("agents", text).items()}
    known = (agent for agent in (Agent.GADOXETATE, Agent.EXTRACELLULAR) if agent in found)
    return next(((agent, f'The headers say "{found[agent]}".') for agent in known), None)


def _washes_out(seconds: Mapping[Pass, float], patterns: Patterns) -> bool:
    timed = sorted((p for p in patterns.rises if p in seconds), key=seconds.__getitem__)
    if not timed or seconds[timed[-1]] < WASHOUT_FROM_SECONDS:
        return False
    last = timed[-1]
    alike = [p for p in timed if p.sequence == last.sequence]
    if any(stated_conflict(p.volume.acquisition, last.volume.acquisition) for p in alike):
        return False
    liver = [patterns.rises[p].liver or 0.0 for p in alike]
    return liver[-1] < WASHOUT_SHARE * max(liver)
