import pytest

from inference.training.manifest import FOLDS, Split, fold, read_manifest
from inference.training.tables import TableError


def read(tmp_path, *lines):
    (tmp_path / "cohort.csv").write_text("\n".join(lines))
    return read_manifest(tmp_path / "cohort.csv")


def test_without_a_stated_split_a_fifth_of_the_patients_is_held_out_whole(tmp_path):
    cases = read(tmp_path, "case,patient", *(f"c{n},P{n // 3}" for n in range(60)))
    held_out = [case for case in cases if case.split is Split.VALIDATION]
    assert (len(held_out), len({case.patient for case in held_out})) == (12, 4)


@pytest.mark.parametrize(("one", "other"), [("P1", "p1"), ("S\u00fcd 1", "Su\u0308d 1")])
def test_a_patient_in_both_splits_is_refused_however_it_is_typed(tmp_path, one, other):
    with pytest.raises(TableError, match="line 3: this patient is in both"):
        read(tmp_path, "case,patient,split", f"a,{one},train", f"b,{other},Validation")


def test_the_folds_part_the_patients():
    patients = [f"p{number}" for number in range(23)]
    assert sorted(patient for number in range(FOLDS) for patient in fold(patients, number)) == sorted(patients)
