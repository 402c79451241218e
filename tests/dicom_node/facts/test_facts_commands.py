import pytest
from typer.testing import CliRunner

from dicom_node.cli import application

CONFIG = """
[node]
ae_title = "LIVER_AI"
data_dir = "data"

[peers.pacs]
ae_title = "PACS"
host = "127.0.0.1"
port = 4242
"""


@pytest.fixture
def facts(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return lambda *words: CliRunner().invoke(
        application(), ["facts", *words, "--config", str(tmp_path / "config.toml")]
    )


def test_facts_add_up_belong_to_one_issuer_and_can_be_forgotten(facts):
    facts("set", "007", "--cirrhosis", "YES", "--treated", "no")
    facts("set", "007", "--ast", "45", "--lab-date", "2024-03-01")
    assert facts("show", "007").output == "cirrhosis: yes\ntreated: no\nast: 45 U/L on 2024-03-01\n"
    assert "Nothing is recorded" in facts("show", "007", "--issuer", "OTHER").output
    facts("set", "007", "--forget", "ast", "--forget", "treated")
    assert facts("show", "007").output == "cirrhosis: yes\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["007"], "at least one fact"),
        ([" ", "--cirrhosis", "yes"], "patient ID"),
        (["007", "--ast", "45"], "--lab-date"),
        (["007", "--ast", "nan", "--lab-date", "2024-03-01"], "U/L"),
        (["007", "--platelets", "150000", "--lab-date", "2024-03-01"], "another unit"),
        (["007", "--ast", "45", "--lab-date", "2999-03-01"], "still to come"),
        (["007", "--treatment", "ablation"], "KIND:DATE"),
        (["007", "--treatment", "prayer:2024-03-01"], "no treatment 'prayer'"),
        (["007", "--treatment", "ablation:2024-02-30"], "no day"),
        (["007", "--treatment", "ablation:2999-03-01"], "still to come"),
        (["007", "--treatment", "ablation:2024-03-01:0"], "from 1"),
        (["007", "--treatment", "systemic:2024-03-01:1"], "no lesion"),
        (["007", "--forget", "weight"], "no fact 'weight'"),
    ],
)
def test_bad_options_are_explained(facts, words, cause):
    result = facts("set", *words)
    assert result.exit_code == 1
    assert cause in result.output


def test_a_file_is_imported_whole_or_not_at_all(facts, tmp_path):
    file = tmp_path / "facts.csv"
    file.write_text("patient_id,hepatitis_b\n1,yes\n2,perhaps\n")
    assert "line 3" in facts("import", str(file)).output
    assert "Nothing is recorded" in facts("show", "1").output
    file.write_text("patient_id,hepatitis_b\n1,yes\n2,no\n")
    assert "Patients: 2" in facts("import", str(file)).output
    assert facts("show", "2").output == "hepatitis-b: no\n"


def test_treatments_add_up_and_are_forgotten_together(facts):
    facts("set", "007", "--treatment", "TACE:2024-03-01")
    facts("set", "007", "--treatment", "ablation:2024-05-02:2")
    assert facts("show", "007").output == (
        "treatment: chemoembolisation on 2024-03-01\ntreatment: ablation of lesion 2 on 2024-05-02\n"
    )
    facts("set", "007", "--forget", "treatments")
    assert "Nothing is recorded" in facts("show", "007").output
