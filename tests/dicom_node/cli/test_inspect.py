import json
import subprocess
import sys
import tomllib

import pydicom
import pytest
from typer.testing import CliRunner

from dicom_node.cli import application
from tests.support.dicom_files import marked, save, series


def inspect(*words):
    return CliRunner().invoke(application(), ["inspect", *map(str, words)])


@pytest.fixture
def folder(tmp_path):
    save(
        series(marked(3), range(3), SeriesDescription="Run 2\x1b[2J") + series(marked(1), [0], SeriesNumber=1), tmp_path
    )
    return tmp_path


def test_text_gives_phases_reasons_and_what_was_left_out(folder):
    (folder / "rules.toml").write_text('[series]\nportal = ["run 2"]')
    output = inspect(folder, "--headers-only", "--phase-rules", folder / "rules.toml").output
    assert "portal (reference" in output
    assert 'The name says "run 2".' in output
    assert "Series 1: 1 image left out: a single slice." in output
    assert "\x1b" not in output


def test_an_empty_folder_is_no_error(tmp_path):
    result = inspect(tmp_path, "--json", "--headers-only")
    assert (result.exit_code, json.loads(result.stdout)["volumes"]) == (0, [])


def test_wrong_rules_get_a_message(folder):
    result = inspect(folder, "--headers-only", "--phase-rules", folder / "none.toml")
    assert (result.exit_code, "cannot be read" in result.output) == (1, True)


def test_unreadable_pixels_leave_the_headers_answer(tmp_path):
    save(series(0 * marked(3), range(3), SeriesDescription="Portal"), tmp_path)
    found = json.loads(inspect(tmp_path, "--json").stdout)
    assert found["volumes"][0]["phase"] == "portal"
    assert "blank" in found["problems"][0]


def test_headers_only_loads_no_image_analysis(folder):
    script = (
        "import sys; from dicom_node.cli import application;"
        "application()(['inspect', sys.argv[1], '--headers-only'], standalone_mode=False);"
        "sys.exit(bool({'torch', 'SimpleITK', 'scipy'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert (done.returncode, "undetermined" in done.stdout) == (0, True)


@pytest.mark.parametrize("name", ["hcc_005", "hcc_007_treated", "crlm_1004", "tcga_mr_delayed", "chaos_21"])
def test_real_studies(name, shared):
    studies = shared / "data/studies"
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in (studies / name).rglob("*.dcm")]
    found = json.loads(inspect(studies / name, "--json").stdout)["volumes"]
    phase_of = {frozenset(volume["sop_instance_uids"]): volume["phase"] for volume in found}
    for wanted in tomllib.loads((studies / "expected.toml").read_text())[name]["volumes"]:
        uids = frozenset(h.SOPInstanceUID for h in headers if all(h.get(k) == v for k, v in wanted["match"].items()))
        assert phase_of[uids] in wanted["phase"]
