"""What PixelMed's template validator makes of the measurement report. docs/results.md explains what it may say."""

import os
import re
import subprocess

import pytest

from dicom_node.results.kinds import ResultKind
from dicom_node.results.writer import write_results
from tests.support.analysed import EVERYTHING, HCC, content_items, findings_for, read_result, with_everything
from tests.support.drawn_veins import with_veins
from tests.support.followed import with_course

# The validator's rules exceed Java's default limits on XPath. PixelMed's start script lifts them, Debian's does not.
JAVA_OPTIONS = " ".join(f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprGrp", "ExprOp", "TotalOp"))
NOTICES = ("Found ComprehensiveSR IOD", "Found Root Template TID_1500", "Root Template Validation", "IOD validation")
MISSING_REGION = re.compile(
    r"Error: Template 1411 \S+ 1\] CONTAINER \S+ Group\"\)/\[Row (?:5|7|10)\] .* within 1\.\d+\.(\d+): .*"
    r"Missing conditional content item"
)
EXTENSION = re.compile(r"Warning: [\d.]+: .*/(\w+) \([^/]*: Content Item not in template")


@pytest.fixture
def report(source, tmp_path):
    findings = with_veins(with_course(with_everything(findings_for(source, HCC, EVERYTHING, {}))))
    return read_result(write_results(findings, source, tmp_path, "id"), ResultKind.MEASUREMENTS)


@pytest.fixture
def complaints(program, tmp_path):
    def about(report):
        report.save_as(tmp_path / "checked.dcm")
        command = [program("DicomSRValidator"), tmp_path / "checked.dcm"]
        environment = os.environ | {"JDK_JAVA_OPTIONS": f"{JAVA_OPTIONS} -XX:TieredStopAtLevel=1"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        lines = done.stdout.splitlines()
        # It exits with 0 whatever happens.
        assert all(any(line.startswith(notice) for line in lines) for notice in NOTICES), done.stderr
        return [line for line in lines if line and not line.startswith(NOTICES)]

    return about


def groups_of(report):
    return content_items(report, "Imaging Measurements")[0].ContentSequence


def test_the_only_errors_come_from_taking_caliper_groups_for_volume_groups(report, complaints):
    said = complaints(report)
    caliper_groups = {
        str(place) for place, group in enumerate(groups_of(report), start=1) if content_items(group, "Long axis")
    }
    assert len(caliper_groups) == 7
    assert {found[1] for line in said if (found := MISSING_REGION.fullmatch(line))} <= caliper_groups
    assert [line for line in said if not (MISSING_REGION.fullmatch(line) or EXTENSION.fullmatch(line))] == []


def test_the_caliper_groups_alone_give_no_error(report, complaints):
    groups = groups_of(report)
    groups[:] = [group for group in groups if not content_items(group, "Referenced Segment")]
    said = complaints(report)
    assert [line for line in said if not EXTENSION.fullmatch(line)] == []
    assert {EXTENSION.fullmatch(line)[1] for line in said} == {"CODE", "TEXT"}, "it knows every number and line"
