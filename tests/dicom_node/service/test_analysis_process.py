import pytest

from dicom_node.analysis.job import Job
from dicom_node.config import Limits
from dicom_node.results.kinds import Status
from dicom_node.service.analysis_process import AnalysisError, AnalysisProcess, DiskError
from tests.support.network import series


@pytest.fixture(scope="module")
def analysis_process():
    analysis_process = AnalysisProcess("tests.support.quick_analysis", None)
    yield analysis_process
    analysis_process.close()


def job(folder, description):
    series(1, StudyDescription=description)[0].save_as(folder / "image.dcm", enforce_file_format=True)
    return Job((folder / "image.dcm",), folder)


@pytest.mark.parametrize(
    ("description", "limits", "message"),
    [
        ("crash", Limits(), r"crashed \(Killed"),
        ("hang", Limits(analysis_seconds=1), "more than 1 s"),
        ("hog", Limits(analysis_memory_mb=300), "more than 300 MB"),
        ("raise", Limits(), "^the analysis raised ValueError$"),
    ],
)
def test_a_bad_analysis_is_stopped_and_the_next_one_runs(analysis_process, tmp_path, description, limits, message):
    with pytest.raises(AnalysisError, match=message):
        analysis_process.run(job(tmp_path, description), limits)
    assert analysis_process.run(job(tmp_path, "liver"), Limits()).status is Status.ANALYSED


def test_a_child_that_cannot_start_says_why(tmp_path):
    analysis_process = AnalysisProcess("no_such_module", None)
    with pytest.raises(AnalysisError, match="ModuleNotFoundError") as raised:
        analysis_process.run(job(tmp_path, "liver"), Limits())
    analysis_process.close()
    assert "no_such_module" in raised.value.detail


def test_a_full_disk_in_the_child_is_told_from_the_studys_own_fault(analysis_process, tmp_path):
    with pytest.raises(DiskError):
        analysis_process.run(job(tmp_path, "full"), Limits())
    with pytest.raises(AnalysisError) as raised:
        analysis_process.run(job(tmp_path, "raise"), Limits())
    assert not isinstance(raised.value, DiskError)
