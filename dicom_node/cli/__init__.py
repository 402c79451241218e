"""The `liver-node` command. Each command imports its machinery when it runs, so that `--help` is instant."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Liver CT and MR analysis beside a PACS. Research software, not a medical device."""


def main() -> None:
    app()
