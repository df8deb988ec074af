"""What sections query: the rows of some runs, at one point of a sweep."""

import json
from collections import defaultdict, namedtuple
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from leadwise.jobs.reporting.blocks import NothingToShowError, ReportTable
from leadwise.jobs.reporting.estimates import (
    Estimates,
    ReportedEstimate,
    fold_seeds,
    in_natural_order,
)
from leadwise.jobs.reporting.words import listed, natural
from leadwise.storage.views import identifier, literal, rows_of_runs

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = Any  # A named tuple.

SYNTHETIC, QUICK = "Synthetic data", "Quick run"

# A user's row type may lack some of our columns, or give them other types.
_ESTIMATES = """
    SELECT coalesce(experiment::TEXT, 'unnamed') AS experiment, model::TEXT AS model,
        coalesce(item::TEXT, '') AS item, coalesce(metric::TEXT, '') AS metric,
        null_because::TEXT AS null_because, task_key, coalesce("class"::TEXT, '') AS class_,
        coalesce(COLUMNS('^(leads?|segment|method|feature|subset|condition)$')::TEXT, ''),
        TRY_CAST(COLUMNS('^(seed|n_records)$') AS BIGINT),
        TRY_CAST(COLUMNS('^(value|low|high)$') AS DOUBLE)
    FROM (
        FROM estimates UNION ALL BY NAME
        SELECT NULL experiment, NULL model, NULL seed, NULL item, NULL metric, NULL "value",
            NULL low, NULL high, NULL n_records, NULL null_because, NULL leads, NULL "lead",
            NULL "class", NULL segment, NULL "method", NULL feature, NULL subset, NULL "condition"
        WHERE false
    )
"""


class RunResults:
    """Queries in which a table's plain name shows these runs and this variant, and no others.

    Where two runs share a task, the later one's rows count, as they do in `leadwise sql`.
    """

    def __init__(
        self, connection: "DuckDBPyConnection", run_ids: Sequence[str], variant: str | None = None
    ) -> None:
        self.variant = variant
        self._experiments_read: set[str] = set()
        self._fetched: dict[str, tuple[list[str], list[Any]]] = {}
        self._connection = connection.cursor()  # It has temporary views of its own.
        self._connection.execute(
            "CREATE TEMP TABLE used AS SELECT *, step LIKE 'leadwise.%' AS is_ours "
            f"FROM ({rows_of_runs(connection, run_ids)}) WHERE variant IS NOT DISTINCT FROM ?",
            [variant],
        )
        self.runs = self.rows(
            "FROM history.runs WHERE run_id IN (SELECT unnest(?)) ORDER BY run_id", list(run_ids)
        )
        makers = self.rows(
            "SELECT DISTINCT table_name AS name, is_ours "
            "FROM used SEMI JOIN stored.loaded USING (task_key)"
        )
        self._our_tables = {table.name for table in makers if table.is_ours}
        self._users_tables = {table.name for table in makers if not table.is_ours}
        for table in self._our_tables | self._users_tables:
            self._connection.execute(
                f"CREATE TEMP VIEW {identifier(table)} AS "
                "SELECT * EXCLUDE (run_id, study, cohort, protocol, size, variant) "
                f"FROM history.{identifier(table)} SEMI JOIN used USING (run_id, task_key) "
                f"WHERE variant {'IS NULL' if variant is None else f'= {literal(variant)}'}"
            )

    def rows(self, query: str, *parameters: object) -> list[Row]:
        """Return a query's rows, with its columns as attributes."""
        columns, rows = self._fetch(query, parameters)
        row_type = namedtuple("Row", columns, rename=True)  # type: ignore[misc]
        return [row_type(*values) for values in rows]

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._fetch(query, parameters)[1]]

    def table(self, name: str, caption: str, query: str, *parameters: object) -> ReportTable:
        """Return a query's rows as a table, headed by the names of its columns."""
        columns, rows = self._fetch(query, parameters)
        return ReportTable(name, caption, [*columns], [*rows])

    def estimates(self, *experiments: str, every_seed: bool = False) -> Estimates:
        """Return experiments' estimates: one seed's, with the others attached, or every row."""
        self._experiments_read.update(experiments)
        rows = [row for name in experiments for row in self._estimates.get(name, [])]
        return in_natural_order(rows) if every_seed else fold_seeds(rows, self.seeds)

    def peek(self, experiment: str) -> Estimates:
        """Return an experiment's estimates, without counting it as shown."""
        return fold_seeds(self._estimates.get(experiment, []), self.seeds)

    def versions(self, kind: Literal["library", "code"]) -> list[tuple[str, str]]:
        found = (json.loads(getattr(run, f"{kind}_versions")) for run in self.runs)
        return sorted({pair for versions in found for pair in versions.items()})

    def has(self, name: str) -> bool:
        """Say whether there are rows of an experiment, or of a table of ours, of this name."""
        if name in self._estimates:
            return True
        return name in self._our_tables and bool(
            self.column(f"SELECT 1 FROM {identifier(name)} LIMIT 1")
        )

    def need(self, *names: str) -> None:
        """End the section unless there are rows of all these experiments or tables."""
        if absent := [name for name in names if not self.has(name)]:
            raise NothingToShowError(f"the run has no rows of {listed(absent)}")

    @property
    def experiments(self) -> list[str]:
        return sorted(self._estimates, key=natural)

    @property
    def users_tables(self) -> list[str]:
        """The tables, other than `estimates`, that a task from outside Leadwise adds to."""
        return sorted(self._users_tables - {"estimates"})

    @property
    def unshown_experiments(self) -> list[str]:
        """Those that no section has read, and a user's own, even under a name of ours."""
        shown = self._experiments_read
        if "estimates" in self._users_tables:
            query = f"FROM ({_ESTIMATES}) JOIN used USING (task_key) WHERE NOT is_ours"
            shown = shown - {row.experiment for row in self.rows(query)}
        return [name for name in self.experiments if name not in shown]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The value of each setting, by its dotted key. Swept values are text."""
        values = {k: v for run in self.runs for k, v in json.loads(run.settings).items()}
        return values | self.swept

    @cached_property
    def swept(self) -> dict[str, str]:
        """The settings that make this point of a sweep."""
        swept = self.rows(
            "SELECT setting, value FROM history.variants "
            "WHERE run_id IN (SELECT unnest(?)) AND variant = ? ORDER BY run_id",
            [run.run_id for run in self.runs],
            self.variant,
        )
        return dict(swept)

    @property
    def models(self) -> list[str]:
        return self._listed_setting("models")

    @property
    def seeds(self) -> list[int]:
        return self._listed_setting("seeds")

    @property
    def seed(self) -> int | None:
        return next(iter(self.seeds), None)

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The words that must go wherever these results go: synthetic, quick, or neither."""
        latest = self.runs[-1]
        size = self.settings.get("size", latest.size)
        return (SYNTHETIC,) * bool(latest.synthetic) + (QUICK,) * bool(size == "quick")

    @cached_property
    def unfinished_tasks(self) -> list[Row]:
        """What was skipped, failed or not reached: each kind, the commonest first, with its `n`."""
        return self.rows(
            """
            SELECT task, status, because, step IS NULL AS is_part, count(*) AS n
            FROM history.task_runs
            WHERE run_id IN (SELECT unnest(?)) AND status NOT IN ('computed', 'cached')
                AND (variants IS NULL OR list_contains(variants, ?))
            GROUP BY ALL ORDER BY n DESC, status, task, because
            """,
            [run.run_id for run in self.runs],
            self.variant,
        )

    def _fetch(self, query: str, parameters: Sequence[object]) -> tuple[list[str], list[Any]]:
        """Return the columns' names and the rows. Many sections ask the same."""
        if (key := repr((query, parameters))) not in self._fetched:
            result = self._connection.execute(query, parameters)
            self._fetched[key] = [column[0] for column in result.description], result.fetchall()
        return self._fetched[key]

    def _listed_setting(self, key: str) -> list[Any]:
        value = self.settings.get(key)
        return value if isinstance(value, list) else []

    @cached_property
    def _estimates(self) -> dict[str, list[ReportedEstimate]]:
        by_experiment: dict[str, list[ReportedEstimate]] = defaultdict(list)
        if "estimates" not in self._our_tables | self._users_tables:
            return by_experiment
        for row in self.rows(f"SELECT * EXCLUDE (task_key) FROM ({_ESTIMATES})"):
            by_experiment[row.experiment].append(ReportedEstimate.of(**row._asdict()))
        return by_experiment
