"""The registry commands."""

from headframe.cli.options import Commands


def add_commands(commands: Commands) -> None:
    pass
