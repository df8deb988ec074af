"""The command line. Exit status 2 is the user's mistake, and 1 a failed run."""

import atexit
import sys
from gc import freeze

from typer import Typer

from leadwise.commands.advise import advise
from leadwise.commands.analyze import analyze
from leadwise.commands.complete import complete
from leadwise.commands.export import export
from leadwise.commands.fetch import fetch
from leadwise.commands.gc import gc
from leadwise.commands.inspect import inspect
from leadwise.commands.report import report
from leadwise.commands.run import run
from leadwise.commands.sql import sql
from leadwise.commands.status import status
from leadwise.commands.synthesize import synthesize
from leadwise.orchestrator.errors import RayStartError, RunFailedError
from leadwise.orchestrator.memory import rare_collections
from leadwise.orchestrator.terminal import tell
from leadwise.storage.errors import StoreError, UsageError
from leadwise.tasks.errors import InputError

app = Typer(
    name="leadwise",
    help="What a set of ECG leads can and cannot say about the heart.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run,
    status,
    sql,
    report,
    inspect,
    advise,
    analyze,
    complete,
    export,
    fetch,
    synthesize,
    gc,
):
    app.command()(command)


def main() -> None:
    atexit.register(freeze)  # Or Python's exit spends a second looking for garbage in PyTorch.
    try:
        with rare_collections():
            app(prog_name="leadwise")
    except (InputError, UsageError, StoreError, RayStartError, RunFailedError) as error:
        for line in f"Error: {error}".split("\n"):
            tell(line)
        sys.exit(2 if isinstance(error, InputError | UsageError) else 1)
