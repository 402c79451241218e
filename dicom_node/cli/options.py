"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("config.toml")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[Path, typer.Option("--config", help="The configuration file.")]
DicomFolder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="DICOM files, in any subfolders.")]
ModelsDir = Annotated[Path | None, typer.Option(help="A folder of the site's own models.")]
PhaseRules = Annotated[Path | None, typer.Option(help="A site's own words for its series, as a TOML file.")]
