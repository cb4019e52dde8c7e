"""The command line."""

__all__ = ["app", "main"]

from linzoo.cli.commands import app, main
