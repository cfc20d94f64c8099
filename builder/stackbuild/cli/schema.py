"""The arguments and output of `schema`."""

from __future__ import annotations

import json

import click


@click.command()
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def schema_command() -> None:
    """Print the JSON Schema of stack files."""
    from stackbuild.commands.schema import stack_schema

    click.echo(json.dumps(stack_schema(), indent=2))
