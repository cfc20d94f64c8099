"""Shell completion: the script for a shell, and the names of stacks."""

from __future__ import annotations

import click
from click.shell_completion import CompletionItem, get_completion_class


class _StackName(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from stackbuild.stack.discovery import known_stacks

        names = [CompletionItem(name) for name in known_stacks() if name.startswith(incomplete)]
        return names or [CompletionItem(incomplete, type="file")]


STACK = _StackName()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    It completes commands, options and stack names. For bash, add this to ~/.bashrc:

    eval "$(stackbuild completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(context.find_root().command, {}, "stackbuild", "_STACKBUILD_COMPLETE").source())
