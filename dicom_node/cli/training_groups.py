"""The `train` and `evaluate` groups, to which each family of models adds its commands."""

import typer

train = typer.Typer(no_args_is_help=True, help="Train a model on your own cohort.")
evaluate = typer.Typer(no_args_is_help=True, help="Validate a model on your own cohort, and write its card.")

app = typer.Typer()
app.add_typer(train, name="train", rich_help_panel="Models")
app.add_typer(evaluate, name="evaluate", rich_help_panel="Models")
