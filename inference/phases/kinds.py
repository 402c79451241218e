"""Sorts volumes by their headers into passes of the contrast study, other MR sequences, and what is of no use."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from inference.domain.protocol import Phase
from inference.domain.study import Acquisition, Modality, Volume
from inference.phases.names import Name
from inference.phases.rules import Rules

FAT_WATER_HZ_PER_TESLA = 144.8  # 3.4 ppm
CLEAR_COSINE = 0.6  # within 53 degrees of in or opposed phase
T2_ECHO_MS = (45.0, 300.0)  # with a longer echo only fluid is left, as in MRCP
T1_MAX_REPETITION_MS = 800.0
T1_MAX_ECHO_MS = 25.0
MULTI_SLICE_REPETITION_MS = 50.0  # a dynamic 3D sequence repeats every few ms
MONITORING_MAX_MM = 165.0  # the widest CT detector
BALANCED_MAX_REPETITION_MS, BALANCED_MIN_FLIP_DEGREES = 6.0, 45.0

USELESS_TYPES = {
    "LOCALIZER", "SCOUT", "SUB", "SUBTRACTION", "SUBTRACTED", "MIP", "MINIP", "MAX_IP", "MIN_IP", "MIP_COR", "MIP_SAG",
    "MIP_TRA", "CSA MIP", "CSA MIP THIN", "PROJECTION IMAGE", "PJN", "VRT", "VOLREN", "SCREEN SAVE", "CT_SOM5 MON",
}  # fmt: skip
USELESS_CT_TYPES = {
    "MAT_SPECIFIC", "MAT_REMOVED", "MAT_FRACTIONAL", "MAT_VALUE_BASED", "MAT_MODIFIED", "EFF_ATOMIC_NUM",
    "ELECTRON_DENSITY", "IODINE", "IOD", "VNC", "GSI MD", "RCBF", "RCBV", "MTT", "TTP",
}  # fmt: skip
USELESS_MR_TYPES = {
    "F", "FAT", "P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY", "FIELD_MAP", "B0", "FF", "FAT_FRACTION",
    "FAT_FRAC", "WATER_FRACTION", "T1 MAP", "T1_MAP", "T2 MAP", "T2_MAP", "T2_STAR", "T2_STAR MAP", "T2_STAR_MAP",
    "R2_STAR", "R2_STAR MAP", "R2_STAR_MAP", "EADC", "EXP", "FA", "COMBINED",
}  # fmt: skip
REFORMAT_TYPES = {"REFORMATTED", "MPR", "CSA MPR", "CSA MPR THICK", "CT_SOM5 MPR", "CT_SOM5 SPO"}
PHASE_OF_TYPE = {
    **dict.fromkeys(("ADC", "ADC_MAP", "ADC_UNSPECIFIED"), Phase.ADC),
    **dict.fromkeys(("IN_PHASE", "IP"), Phase.IN_PHASE),
    **dict.fromkeys(("OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OP"), Phase.OPPOSED_PHASE),
}
WATER_TYPES = {"W", "WATER"}
DIXON = re.compile("dixon|flex|ideal", re.IGNORECASE)
FAT_SUPPRESSION_OPTIONS = {"FS", "SFS", "WE", "FSA_GEMS", "FSL_GEMS", "FSI_GEMS"}


@dataclass(frozen=True)
class VolumeKind:
    """What the headers say a volume is, and why."""

    phase: Phase | None
    """None for a pass, whose phase is a matter of contrast timing."""
    reason: str = ""


PASS = VolumeKind(None)


def kind_of(volume: Volume, name: Name, study: Sequence[Volume], rules: Rules) -> VolumeKind:
    """Tells from image type, name and sequence parameters what kind of volume this is."""
    is_ct = volume.modality is Modality.CT
    useless = USELESS_TYPES | (USELESS_CT_TYPES if is_ct else USELESS_MR_TYPES)
    if types := [word for word in volume.acquisition.image_type if word in useless]:
        return VolumeKind(Phase.OTHER, f"The image type is {types[0]}.")
    for key in ("other", "other_on_ct" if is_ct else "other_on_mr"):
        if key in name.found:
            return VolumeKind(Phase.OTHER, f'The name says "{name.found[key]}".')
    kind = _ct_kind(volume, name, rules) if is_ct else _mr_kind(volume, name, study)
    if (unit := volume.acquisition.map_unit) and kind.phase not in (Phase.ADC, Phase.DWI):
        return VolumeKind(Phase.OTHER, f"It is a map, in {unit}.")
    return kind


def weak_clue(volume: Volume, name: Name, rules: Rules) -> str | None:
    """Words in a volume's name that speak against it, but that a usable volume may also have."""
    stated, is_ct = volume.acquisition, volume.modality is Modality.CT
    keys = ["doubtful", "doubtful_on_ct" if is_ct else "doubtful_on_mr"]
    if not name.phases and volume.height_mm < MONITORING_MAX_MM:
        keys.append("monitoring")
    if is_ct and not (stated.kernel and "abdomen" in rules.find("regions", name.text)):
        keys.append("lung_or_bone")
    return next((name.found[key] for key in keys if key in name.found), None)


def is_reformat(volume: Volume, name: Name) -> bool:
    """Whether a volume was recut from other images."""
    types = volume.acquisition.image_type
    return "reformat" in name.found or ("ORIGINAL" not in types and not REFORMAT_TYPES.isdisjoint(types))


def is_fat_suppressed(stated: Acquisition, name: Name) -> bool:
    """Whether the name or the other attributes say that fat is suppressed."""
    return "fat_suppressed" in name.found or states_fat_suppression(stated)


def states_fat_suppression(stated: Acquisition) -> bool:
    """Whether Scan Options or Image Type say that fat is suppressed."""
    return bool({*stated.scan_options, *stated.image_type} & (FAT_SUPPRESSION_OPTIONS | WATER_TYPES))


def _ct_kind(volume: Volume, name: Name, rules: Rules) -> VolumeKind:
    if not volume.is_axial:
        return VolumeKind(Phase.OTHER, "It is a reformat in another plane than the axial.")
    # A name's "lung" may be the protocol's, and is only a weak clue. A kernel's code is not.
    named = "" if "lung_or_bone" in name.found else name.text
    if sharp := rules.find("kernels", volume.acquisition.kernel or named).get("sharp"):
        return VolumeKind(Phase.OTHER, f'The kernel "{sharp}" is for lung or bone.')
    return PASS


def _mr_kind(volume: Volume, name: Name, study: Sequence[Volume]) -> VolumeKind:
    stated = volume.acquisition
    for word in stated.image_type:
        if word in PHASE_OF_TYPE:
            return VolumeKind(PHASE_OF_TYPE[word], f"The image type is {word}.")
    if (words := _names_the_fat_image(name, study)) and not states_fat_suppression(stated):
        return VolumeKind(Phase.OTHER, f'The name says "{words}": the fat image.')
    if "adc" in name.found:
        return VolumeKind(Phase.ADC, f'The name says "{name.found["adc"]}".')
    series = [
        other.acquisition for other in study if other.acquisition.series_instance_uid == stated.series_instance_uid
    ]
    if stated.b_value or (stated.b_value == 0 and any(other.b_value for other in series)):
        return VolumeKind(Phase.DWI, f"The b-value is {stated.b_value:g}.")
    is_gradient_echo = "GR" in stated.scanning_sequence or "t1" in name.found
    if ("dwi" in name.found and not is_gradient_echo) or "DIFFUSION" in stated.image_type:
        return VolumeKind(Phase.DWI, f'The headers say "{name.found.get("dwi", "diffusion")}".')
    return _by_weighting(stated, name) or _by_echo(volume, name, study) or _t1_or_unknown(stated, name)


def _names_the_fat_image(name: Name, study: Sequence[Volume]) -> str | None:
    if "fat" in name.found or "fat_ending" not in name.found:
        return name.found.get("fat")
    stem = re.sub(r"[\W_]*f(at)?[\W_]*$", "", name.text.casefold())
    others = {other.acquisition.series_description.casefold() for other in study} - {name.text.casefold()}
    is_dixon = DIXON.search(name.text) or any(other.startswith(stem) for other in others)
    return name.found["fat_ending"] if is_dixon else None


def _by_weighting(stated: Acquisition, name: Name) -> VolumeKind | None:
    """The kind that echo and repetition time show, or None where the volume may be T1-weighted."""
    echo_ms, repetition_ms = stated.echo_ms, stated.repetition_ms
    if not echo_ms:
        key = next((key for key in ("t2", "spin_echo") if key in name.found), None)
        is_t2 = key == "t2" or (key and "t1" not in name.found)
        return VolumeKind(Phase.T2, f'The name says "{name.found[key]}".') if key and is_t2 else None
    times = f"TE is {echo_ms:.3g} ms" + (f" and TR {repetition_ms:.4g} ms" if repetition_ms else "")
    if echo_ms > T2_ECHO_MS[1]:
        return VolumeKind(Phase.OTHER, f"{times}: it shows only fluid.")
    if "EP" in stated.scanning_sequence and "t2" not in name.found and echo_ms > T1_MAX_ECHO_MS:
        is_diffusion = not {"SE", "RM"}.isdisjoint(stated.scanning_sequence)  # GE has used both
        return VolumeKind(Phase.DWI if is_diffusion else Phase.OTHER, f"It is echo-planar, and {times}.")
    if echo_ms >= T2_ECHO_MS[0] or (echo_ms > T1_MAX_ECHO_MS and "t2" in name.found):
        return VolumeKind(Phase.T2, f"{times}: T2-weighted.")
    is_long = (repetition_ms or 0) > T1_MAX_REPETITION_MS and "GR" not in stated.scanning_sequence
    is_balanced = (
        0 < (repetition_ms or 0) < BALANCED_MAX_REPETITION_MS
        and (stated.flip_degrees or 0) >= BALANCED_MIN_FLIP_DEGREES
    )
    if echo_ms > T1_MAX_ECHO_MS or ("t1" not in name.found and (is_long or is_balanced or "t2" in name.found)):
        return VolumeKind(Phase.OTHER, f"{times}: neither T1- nor T2-weighted.")
    return None


def _by_echo(volume: Volume, name: Name, study: Sequence[Volume]) -> VolumeKind | None:
    """In phase or opposed phase, by name or echo time, or None where the volume is no such echo."""
    stated = volume.acquisition
    if not WATER_TYPES.isdisjoint(stated.image_type):
        return None
    named = [phase for phase in (Phase.IN_PHASE, Phase.OPPOSED_PHASE) if phase in name.found]
    echoes = {other.acquisition.echo_ms for other in study if _is_other_echo(volume, other)}
    suppressed = is_fat_suppressed(stated, name)
    is_lone_multi_slice = (stated.repetition_ms or 0) > MULTI_SLICE_REPETITION_MS and not (
        name.phases or name.seconds or "enhanced" in name.found or stated.contrast_agent or stated.pass_count > 1
    )
    if len(named) == 1 and (suppressed or not echoes):
        return VolumeKind(named[0], f'The name says "{name.found[named[0]]}".')
    if not stated.echo_ms or "SE" in stated.scanning_sequence or suppressed:
        return None
    if not (echoes or named or "dual_echo" in name.found or is_lone_multi_slice):
        return None
    # Without the field strength, the first echo of a pair is the opposed one, as every vendor's default has it.
    first_ms = min(filter(None, echoes), default=math.inf)
    if not stated.field_tesla and len(echoes) != 1:
        return None
    if stated.field_tesla:
        cosine = math.cos(2 * math.pi * FAT_WATER_HZ_PER_TESLA * stated.field_tesla * stated.echo_ms / 1000)
    else:
        cosine = math.cos(math.pi * stated.echo_ms / min(first_ms, stated.echo_ms))
    if abs(cosine) < CLEAR_COSINE:
        return (
            VolumeKind(Phase.OTHER, f"At TE {stated.echo_ms:.3g} ms it is neither in nor opposed phase.")
            if echoes
            else None
        )
    phase, state = (Phase.IN_PHASE, "in phase") if cosine > 0 else (Phase.OPPOSED_PHASE, "opposed")
    return VolumeKind(phase, f"At TE {stated.echo_ms:.3g} ms fat and water are {state}.")


def _is_other_echo(volume: Volume, other: Volume) -> bool:
    a, b = volume.acquisition, other.acquisition
    alike = volume.grid == other.grid and (a.repetition_ms, a.flip_degrees) == (b.repetition_ms, b.flip_degrees)
    return alike and bool(a.echo_ms and b.echo_ms and abs(a.echo_ms - b.echo_ms) > 0.5)


def _t1_or_unknown(stated: Acquisition, name: Name) -> VolumeKind:
    if "dual_echo" in name.found and not name.phases and not is_fat_suppressed(stated, name):
        return VolumeKind(Phase.UNDETERMINED, "It is in or opposed phase, and no echo time says which.")
    return PASS
