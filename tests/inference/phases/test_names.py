import csv
import itertools

import pytest

from inference.phases.evidence import CONTRAST_PHASES
from inference.phases.rules import RulesError, load_rules
from tests.support.protocols import called, phases, volume

CT_NAMES = {
    "precontrast": [
        "Abdomen nativ 3.0 Br40", "Foie sans IV", "ABD SIN CONTRASTE", "Addome senza MDC", "Lever blanco", "Abd C-",
        "Wątroba bez kontrastu", "NonContrast", "Buk utan kontrast", "Печень натив", "LIVER W/O",
    ],
    "arterial": [
        "Leber spätarteriell", "Temps artériel", "Fase arteriosa", "faza tętnicza", "Artärfas", "Liver 35 sec",
        "3 PHASE LIVER ARTERIAL", "Arterial bolus tracking", "Artériel tardif", "Delayed arterial",
    ],
    "portal": [
        "Abdomen portalvenös", "Temps portal", "FASE VENOSA", "Buik veneus", "PVP", "70 SEC DELAY", "Abd 70s 3.0 B30s",
        "Portal 70 s delay",
    ],
    "delayed": ["Spätphase", "Tardif", "FASE TARDÍA", "Equilibrium", "3min", "Late venous", "180 s", "Liver 2,5 min"],
    "undetermined": [
        "LIVER 3 PHASE (AP)", "30, 70, 120 SEC DELAY", "ART/VEN", "Abd 5.0 B40s", "ABD W/WO", "post TACE", "Abd +C",
        "Hepatic artery", "TC del abdomen", "Abd 0.5 s", "",
    ],
    "other": [
        "Portal COR", "Arterial MIP", "Iodine map portal", "VNC", "Portal 1.0 B70f", "Lunge 1.0", "Topogram",
        "Subtraction art",
    ],
}  # fmt: skip
MR_NAMES = {
    "precontrast": ["t1_vibe_dixon_tra_nativ_W", "WATER: Ax LAVA-Flex pre", "FAT SAT T1 PRE"],
    "arterial": ["eTHRIVE art", "t1_vibe_fs_20sec"],
    "transitional": ["Primovist 3 min", "EOB delayed"],
    "hepatobiliary": ["HBP", "T1 hepatobiliär", "fase epatospecifica", "LAVA 20 min delay", "VIBE 1h MultiHance"],
    "t2": ["t2_blade_fs_tra", "Ax SSFSE", "T2W_SPIR", "T2 post gad"],
    "dwi": ["ep2d_diff_b50_800", "sB800", "Difusión"],
    "adc": ["ep2d_diff_ADC", "dADC"],
    "in_phase": ["InPhase: Ax LAVA-Flex pre", "t1_vibe_dixon_in"],
    "opposed_phase": ["T1 fuori fase", "vibe_dixon_art_opp"],
    "other": ["FAT: Ax LAVA-Flex", "vibe_dixon_portal_F", "(9/12/1)-(9/11/1)", "MRCP 3D T2", "vibe_art_SUB", "T2* map"],
}


@pytest.mark.parametrize(
    ("modality", "name", "phase"),
    [(m, name, phase) for m, table in (("CT", CT_NAMES), ("MR", MR_NAMES)) for phase in table for name in table[phase]],
)
def test_names(modality, name, phase):
    beside = [volume(modality=modality)] if phase == "other" else []
    assert phases(volume(name, modality=modality), *beside, measured=False)[0] == phase


@pytest.mark.parametrize(("name", "timing"), [("Früharteriell", "early"), ("Late art. phase", "late"), ("Art", None)])
def test_early_and_late_arterial(name, timing):
    assert called(volume(name), measured=False)[1][0].arterial_timing == timing


def test_one_name_on_every_pass_is_no_phase():
    in_one = [volume("Arterial", series_instance_uid="1.1", pass_index=index, pass_count=2) for index in range(2)]
    apart = [volume("Liver portal", at=at) for at in (0, 40)]
    assert phases(*in_one, measured=False) == phases(*apart, measured=False) == ["undetermined"] * 2


def test_a_triple_arterial_series_keeps_its_name():
    passes = [
        volume("vibe art", modality="MR", at=7 * i, series_instance_uid="1.1", pass_index=i, pass_count=3)
        for i in range(3)
    ]
    assert [(call.phase, call.used) for call in called(*passes, measured=False)[1]] == [("arterial", True)] * 3


def test_a_sites_words_add_to_the_shipped_ones_and_overrule_them(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[series]\nportal = ["Lauf 2", "late (liver)"]\n', encoding="utf-8-sig")
    volumes = volume("LAUF_2"), volume("Late liver"), volume("Lauf 21"), volume("Arterial")
    assert phases(*volumes, measured=False, rules=rules) == ["portal", "portal", "undetermined", "arterial"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[series]\nportl = ['a']", "portl is not known here. Use portal"),
        ("portal = ['a']", "portal is not known here. Use series"),
        ("series = 1", "must be a table"),
        ("[series]\nportal = 'a'", "must be a list"),
        ("[series]\nportal = ['*']", "must be a list"),
        ("[series", "not TOML"),
        (None, "cannot be read"),
    ],
)
def test_a_mistake_in_a_sites_rules_is_named(text, message, tmp_path):
    if text:
        (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(RulesError, match=message):
        load_rules(tmp_path / "rules.toml")


def test_real_series_lists(shared):
    rows = csv.DictReader((shared / "data/tables/series_names.csv").read_text(encoding="utf-8").splitlines())
    right, wrong = [], []
    for _, group in itertools.groupby(rows, key=lambda row: row["study"]):
        study = [row for row in group if int(row["image_count"]) > 1]
        volumes = [
            volume(
                r["series_description"],
                modality=r["modality"],
                step_mm=5,
                span_mm=(0, 5 * min(int(r["image_count"]), 30)),
            )
            for r in study
        ]
        for row, phase in zip(study, phases(*volumes, measured=False), strict=True):
            if row["label_basis"] == "description" and row["label"] not in ("dynamic", "in_opposed", "undetermined"):
                right.append(
                    phase in (row["label"], row["also_accept"], row["label"].replace("delayed", "transitional"))
                )
                wrong.append(not right[-1] and phase in CONTRAST_PHASES)
    assert sum(right) >= 0.97 * len(right)
    assert not any(wrong)
