"""Runs `liver-node` in this process."""

import json

from typer.testing import CliRunner

from dicom_node.cli import application


def run(*arguments, config=None, typed=None, exit_code=0):
    words = [*map(str, arguments), *(["--config", str(config)] if config else [])]
    result = CliRunner().invoke(application(), words, input=typed, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)
