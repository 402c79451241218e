"""What a series' name says about its contrast phase."""

import re
from dataclasses import dataclass

from inference.domain.protocol import Agent, ArterialTiming, Phase
from inference.domain.study import Volume
from inference.phases.evidence import ENHANCED_PHASES, HINT, PhaseEvidence
from inference.phases.rules import MAX_NAME_LENGTH, Found, Rules
from inference.phases.timing import by_seconds

PHASE_OF_KEY = {
    "precontrast": Phase.PRECONTRAST,
    "arterial": Phase.ARTERIAL,
    "early_arterial": Phase.ARTERIAL,
    "late_arterial": Phase.ARTERIAL,
    "portal": Phase.PORTAL,
    "delayed": Phase.DELAYED,
    "transitional": Phase.TRANSITIONAL,
    "hepatobiliary": Phase.HEPATOBILIARY,
}
TIMING_OF_KEY = {"early_arterial": ArterialTiming.EARLY, "late_arterial": ArterialTiming.LATE}
DELAY_RANGE_SECONDS = (10, 4 * 3600)  # less is a rotation time or a trigger delay

_DELAY = re.compile(
    r"(?<![\d.,])(?P<list>\d+ ?[,/&+] ?(?=\d\d))?(?<!\b[a-z])(?<!\bb[rvl])(?<!\bqr)(?P<number>\d+(?:[.,]\d)?)[ -]?"
    r"(?:(?P<minutes>min(?:s|ut[a-z]*)?|mn|')|(?P<hours>h|hrs?|hours?)|s|se[ckg](?:s|[ou]nd[a-z]*)?|\")(?![a-z])"
)


@dataclass(frozen=True)
class Name:
    """A series' name, with the known words and the delay that it holds."""

    text: str
    found: Found
    seconds: float | None
    """The one delay that it states."""
    lists_delays: bool = False

    @property
    def phases(self) -> frozenset[Phase]:
        """The contrast phases that the name mentions."""
        phases = {phase for key, phase in PHASE_OF_KEY.items() if key in self.found}
        if self.seconds or self.lists_delays or phases & {Phase.HEPATOBILIARY, Phase.TRANSITIONAL}:
            phases.discard(Phase.DELAYED)  # "70 s delay" is no delayed phase
        return frozenset(phases)


def name_of(volume: Volume, rules: Rules) -> Name:
    """Parses a volume's series description, or its protocol name where it has none."""
    text = (volume.acquisition.series_description or volume.acquisition.protocol_name)[:MAX_NAME_LENGTH]
    matches = list(_DELAY.finditer(text.lower().replace("_", " ")))
    delays = {_seconds(match) for match in matches}
    delays = {seconds for seconds in delays if DELAY_RANGE_SECONDS[0] <= seconds <= DELAY_RANGE_SECONDS[1]}
    is_list = len(delays) > 1 or any(match["list"] for match in matches)
    return Name(text, rules.find("series", text), delays.pop() if delays and not is_list else None, is_list)


def by_name(name: Name, agent: Agent) -> PhaseEvidence | None:
    """What a name says about the phase, if anything."""
    words = " and ".join(dict.fromkeys(f'"{name.found[key]}"' for key in PHASE_OF_KEY if key in name.found))
    reason = f"The name says {words}."
    phases = name.phases
    if len(phases) > 1:
        return PhaseEvidence(reason, None, phases, HINT)
    if phases == {Phase.DELAYED} and agent is Agent.GADOXETATE:
        return PhaseEvidence(reason, Phase.TRANSITIONAL, frozenset({Phase.HEPATOBILIARY}), HINT)
    if phases:
        timing = next((timing for key, timing in TIMING_OF_KEY.items() if key in name.found), None)
        return PhaseEvidence(reason, min(phases), arterial_timing=timing)
    if name.seconds:
        return by_seconds(name.seconds, agent, "The name puts it")
    if "enhanced" in name.found:
        return PhaseEvidence(f'The name says "{name.found["enhanced"]}": after contrast.', None, ENHANCED_PHASES, HINT)
    return None


def _seconds(match: re.Match[str]) -> float:
    return float(match["number"].replace(",", ".")) * (60 if match["minutes"] else 3600 if match["hours"] else 1)
