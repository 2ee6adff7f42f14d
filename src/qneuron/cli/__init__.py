"""The `qneuron` command. Each verb is the `command` of the module of its name, imported only when it is used."""

import importlib
import io
import os
import sys
import warnings
from typing import Any

import click

from qneuron.errors import QneuronError
from qneuron.files import one_use_each

VERBS = (
    "train",
    "run",
    "evaluate",
    "show",
    "bound",
    "explain",
    "simplify",
    "sweep",
    "landscape",
    "export",
    "compress",
    "split",
    "recall",
    "report",
    "reproduce",
    "examples",
    "schema",
)


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"qneuron.cli.{cmd_name}").command if cmd_name in VERBS else None

    def invoke(self, ctx: click.Context) -> Any:
        if "numpy" not in sys.modules:  # The engine brings threads of its own, and starting those of BLAS takes time.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            with warnings.catch_warnings(), one_use_each():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"note: {message}", err=True)
                return super().invoke(ctx)
        except QneuronError as error:
            click.echo(f"error: {error}", err=True)
        except MemoryError:
            click.echo("error: the machine ran out of memory. Use fewer wires or samples.", err=True)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            raise SystemExit(130) from None
        raise SystemExit(2)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="qneuron")
def main() -> None:
    """Train, bound, explain, simplify and export quantum neural networks.

    TASK is a task file, a model file or the name of a built-in example. Try: qneuron train teleport
    """
