"""Which labels of a kept case reach which cohort, and under which names."""

import pytest

from dicom_node.cases.cohorts import rows_of
from dicom_node.cases.diagnoses import add_diagnoses
from dicom_node.cases.pseudonyms import PseudonymError, Pseudonyms
from inference.training.manifest import Split
from inference.training.tables import TableError
from tests.support.cases import HCC_FEATURES, kept_case, kept_lesion, kept_study

DYNAMIC = ("precontrast", "arterial", "portal")
GADOXETATE = {"modality": "MR", "agent": "gadoxetate", "phases": (*DYNAMIC, "transitional", "hepatobiliary")}


def rows(study, model, *columns):
    return [tuple(cells[column] for column in columns) for name, cells in rows_of(study, "x") if name == model]


def test_only_what_a_person_stands_behind_is_a_label():
    lesions = [
        kept_lesion(1),
        kept_lesion(2, is_confirmed=False, confirmed=()),
        kept_lesion(3, outline="approximate", type="metastasis", corrected=("type",)),
        kept_lesion(4, outline="drawn", confirmed=()),
        kept_lesion(5, category="LR-2", corrected=("category",)),
        kept_lesion(6, is_treated=True),
        kept_lesion(7, type="indeterminate"),
        kept_lesion(8, type="cyst"),
    ]
    study = kept_study(kept_case(*lesions, rejected=(10,)))
    [(labels, rough)] = rows(study, "ct-lesions", "labels", "rough")
    assert rough and labels.startswith("1=lesion 2=unsure 3=approximate lesion 4=lesion") and "liver" not in labels
    typed = [(1, "hcc", True), (3, "metastasis", False), (8, "other", True), (10, "other", False)]
    assert rows(study, "ct-lesion-type", "lesion", "type", "proposed") == typed
    study.diagnoses = {1: "adenoma", 4: "hcc"}
    assert {(1, "adenoma", False), (4, "hcc", False)} < set(rows(study, "ct-lesion-type", "lesion", "type", "proposed"))


def test_a_case_serves_only_the_models_that_can_read_it():
    assert [name for name, _ in rows_of(kept_study(kept_case(kept_lesion(), phases=["portal"])), "x")] == ["ct-lesions"]
    assert not rows(kept_study(kept_case(kept_lesion(), marks_all_lesions=False)), "ct-lesions")
    assert rows(kept_study(kept_case()), "ct-lesions", "labels") == [("1=unsure 2=lesion",)]
    doubtful = kept_lesion(2, features=HCC_FEATURES | {"capsule": "not assessable"})
    lesions = kept_lesion(1), doubtful, kept_lesion(3, outline="approximate"), kept_lesion(4, category="LR-M")
    study, rescaled = (kept_study(kept_case(*lesions, shares_one_scale=s, **GADOXETATE)) for s in (True, False))
    study.stage = rescaled.stage = 0
    assert rows(study, "lirads-features", "lesion", "aphe", "capsule") == [(1, True, False)]
    assert [name for name, _ in rows_of(study, "x")] == ["mr-lesions", "lirads-features", "fibrosis"]
    assert [name for name, _ in rows_of(rescaled, "x")] == ["mr-lesions"]


@pytest.fixture
def diagnosed(tmp_path):
    def read(text):
        named = [("A1", "P1"), ("B2", "P2"), ("B2", "P3")]
        studies = [kept_study(kept_case(kept_lesion()), *each) for each in named]
        (tmp_path / "pathology.csv").write_text(text, encoding="utf-8-sig")
        return studies, add_diagnoses(tmp_path / "pathology.csv", studies)

    return read


def test_diagnoses_find_their_lesions_and_the_rest_are_named(diagnosed):
    lines = ["Pathology", "Accession;Patient ID;Lesion;Diagnosis;Stage", "a1;;1,0;Hemangioma;F3", "B2;p3;;;0", ";;;;"]
    studies, unused = diagnosed("\n".join([*lines, "B2;;1;HCC;", "A1;P2;1;hcc;", "A1;;2;hcc;", "Z;;;;4"]))
    assert [(each.diagnoses, each.stage) for each in studies] == [({1: "haemangioma"}, 3), ({}, None), ({}, 0)]
    causes = ["Line 6: 2 kept cases", "another patient ID", "no lesion 2", "no kept case has the accession number 'Z'"]
    assert all(cause in sentence for cause, sentence in zip(causes, unused, strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("accession,lesion,diagnosis\nA1,1,HCC?", "line 2: diagnosis is 'HCC?'"),
        ("accession,diagnosis\nA1,hcc", "needs the lesion's number"),
        ("accession,stage\nA1,F2-3", "Write one stage"),
        ("accession,stage\nA1,0\nA1,2", "line 3: stage is 2, and a row further up gives 0"),
        ("accession,lesion,result,stage\nA1,1,hcc,2", "lesion and diagnosis, or stage"),
    ],
)
def test_a_mistake_in_the_diagnoses_is_explained(diagnosed, text, cause):
    with pytest.raises(TableError) as raised:
        diagnosed(text)
    assert cause in str(raised.value)


def test_pseudonyms_last_as_long_as_their_key(tmp_path):
    first, again, other = (Pseudonyms.kept_in(tmp_path / name) for name in ("key", "key", "other"))
    assert first.patient([("P1", "")], "1") == again.patient([("P1", "")], "2")
    names = {each.patient([("P1", issuer)], "1")[0] for each in (first, other) for issuer in ("", "A")}
    assert len(names) == 4 and (tmp_path / "key").stat().st_mode & 0o077 == 0
    (tmp_path / "key").write_bytes(b"")
    with pytest.raises(PseudonymError):
        Pseudonyms.kept_in(tmp_path / "key")


def test_a_fifth_validate_and_nobody_moves_there_by_a_merge():
    names, ids = Pseudonyms(bytes(32)), [(f"P{number}", "") for number in range(500)]
    assert names.patient(ids[:1], "1")[0] == "pbaf84b730408410e"  # earlier exports and cards hold such names
    held_out = [each for each in ids if names.patient([each], "1")[1] is Split.VALIDATION]
    assert 80 < len(held_out) < 120
    trained = next(each for each in ids if each not in held_out)
    assert names.patient([held_out[0], trained], "1")[1] is Split.TRAIN
    assert {names.patient([("", "")], str(uid))[1] for uid in range(30)} == {Split.TRAIN}
