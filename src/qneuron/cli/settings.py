"""One flag for each training setting."""

from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import click

from qneuron.tasks.settings import Settings


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `Settings`. Those that are not given are None."""
    for name, hint in reversed(Settings.__annotations__.items()):
        kind, meta = get_args(hint if hasattr(hint, "__metadata__") else get_args(hint)[0])
        choices: Any = click.Choice(get_args(kind)) if get_origin(kind) is Literal else kind
        form: dict[str, Any] = {"is_flag": True, "default": None} if kind is bool else {"type": choices}
        command = click.option(f"--{name.replace('_', '-')}", help=meta.description, **form)(command)
    return command
