"""The `hlstcm` command. Each subcommand imports what it needs itself, so that `--help` answers at once."""

import gc
import sys
from typing import Annotated

import typer

from features.errors import InputError
from workflows.commands import data, find, init, study, use
from workflows.process import allow_any_text, prepare_process

app = typer.Typer(
    help="Recognise what people do with each other in video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    find.find,
    init.init,
    data.check,
    study.ui,
    use.predict,
    use.evaluate,
    use.watch,
    use.export,
    data.track,
    data.fetch_pose,
):
    app.command()(command)
app.command(hidden=True)(study.stage)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hlstcm {version('hlstcm')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    allow_any_text()
    prepare_process()
    try:
        app()
    except InputError as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))
    except OSError as error:  # A full disk, a folder that may not be written, a server that has gone.
        sys.exit(f"error: {f'{error.filename}: {error.strerror}' if error.filename else error}")
    finally:
        gc.freeze()  # Or Python would look through every object for garbage as it exits.
