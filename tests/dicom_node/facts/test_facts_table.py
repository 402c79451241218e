from datetime import date

import pytest

from dicom_node.facts.table import read_facts
from inference.domain.facts import ClinicalFacts, LabValue
from inference.domain.treatment import RecordedTreatment, TreatmentKind
from inference.training.tables import TableError

DAY = date(2024, 3, 1)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "facts.csv").write_text(text, encoding="utf-8")
        return read_facts(tmp_path / "facts.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,cirrhosis,hepatitis_b,ast,platelets,lab_date\n007,yes,,45,120.5,2024-03-01\n",
        "\ufeffLiver clinic\n\nPatient ID;Cirrhosis;AST (U/L);Platelets (×10⁹/L);Date\n;;;;\n007;Y;45;120,5;1.3.2024\n",
        "patient_id,cirrhosis,AST [µkat/l],ast_date,platelets /µL,lab_date\n007,1,0.75,1.3.2024,120500,1.3.2024",
        "patient_id,cirrhosis,ast_u_per_l,platelets_1e9_per_l,lab_date\n007,true,45,120.5,2024-03-01\n",
    ],
)
def test_spellings_and_units(read, text):
    expected = ClinicalFacts(cirrhosis=True, ast_u_per_l=LabValue(45, DAY), platelets_1e9_per_l=LabValue(120.5, DAY))
    assert read(text).patients == {("007", ""): [expected]}


def test_an_accent_saved_as_a_character_of_its_own_names_the_same_issuer(read):
    table = read("patient_id,issuer,cirrhosis\n1,S\u00fcd,yes\n1,Su\u0308d,yes\n")
    assert list(table.patients) == [("1", "S\u00fcd")]


def test_issuers_several_days_and_other_columns(read):
    text = "patient_id,issuer,alt,lab_date,asthma\n1,,30,2024-03-01,no\n1,,90,2024-06-01,no\n1,B,40,2024-03-01,no\n"
    table = read(text, issuer="A")
    assert {patient: len(facts) for patient, facts in table.patients.items()} == {("1", "A"): 2, ("1", "B"): 1}
    assert table.ignored_columns == ("asthma",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patient_id,cirrhosis\n", "no rows"),
        ("patient_id,name\n1,x\n", "no column of facts"),
        ("patient_id,cirrhosis\n,yes\n", "line 2: patient_id is empty"),
        ("patient_id,cirrhosis\n1.23E+11,yes\n", "spreadsheet"),
        ("patient_id,cirrhosis\n1,maybe\n", "yes or no"),
        ("patient_id,cirrhosis\n1,yes\n1,no\n", "line 3: cirrhosis contradicts line 2"),
        ("patient_id,cirrhosis\nab1,yes\nAB1,no\n", "other capitals"),
        ("patient_id,cirrhosis\n1\u200b2,yes\n", "invisible character"),
        ("patient_id,ast\n1,45\n", "no date"),
        ("patient_id,ast,lab_date\n1,45,2999-03-01\n", "line 2: .*still to come"),
        ("patient_id,ast,lab_date\n1,0.6,2024-03-01\n", "AST must be in U/L"),
        ("patient_id,platelets,lab_date\n1,150000,2024-03-01\n", "another unit"),
        ("patient_id,ast (mg/dl),lab_date\n1,45,2024-03-01\n", "no known unit"),
        ("patient_id,ast,ast_unit,lab_date\n1,4,ukat/l,2024-03-01\n", "no known unit"),
    ],
)
def test_faults_name_their_cause(read, text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)


def test_each_row_may_add_a_treatment(read):
    head = "patient_id,treatment,treatment_date,treatment_lesion\n"
    table = read(head + "1,TACE,2024-03-01,\n1,Radioembolization,2024-03-01,2\n2,,,\n")
    assert [each.treatments for each in table.patients["1", ""]] == [
        (RecordedTreatment(TreatmentKind.CHEMOEMBOLISATION, DAY),),
        (RecordedTreatment(TreatmentKind.RADIOEMBOLISATION, DAY, 2),),
    ]
    assert len(table.patients) == 1 and not table.ignored_columns
    for row, cause in [
        ("ablation,,", "its day"),
        ("yes,2024-03-01,", "no treatment"),
        ("rfa,2024-03-01,1+2", "one lesion"),
    ]:
        with pytest.raises(TableError, match=f"line 2.*{cause}"):
            read(f"{head}1,{row}\n")
