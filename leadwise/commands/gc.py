"""`leadwise gc`."""

from typing import Annotated

from typer import Option

from leadwise.commands.options import DEFAULT_STORE, StoreFolder


def gc(
    keep: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="Finished runs to keep, of each study, cohort, protocol and size. With 0, the "
            "models for advise, analyze and complete stay, and a rerun computes nearly all again.",
        ),
    ] = 1,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    store: StoreFolder = DEFAULT_STORE,
) -> None:
    """Free the cached results that no kept run needs. Rows in the database stay."""
    from leadwise.jobs.summary import print_garbage
    from leadwise.storage.cleanup import collect_garbage
    from leadwise.storage.store import Store

    collect_garbage(Store.open(store), keep=keep, announce=print_garbage, remove=not dry_run)
    print("Nothing was removed." if dry_run else "Done.")
