"""The tables and columns that the store itself provides."""

# Added to every table of results. The plain names leave out the first.
CONTEXT_COMMENTS = {
    "run_id": "The run that used the row",
    "study": "The run's study",
    "cohort": "The run's cohort",
    "protocol": "default (our method) or published (the source's recipe)",
    "size": "full, or quick for a cut-down run",
    "variant": "The point of a sweep that the row belongs to; NULL outside a sweep",
    "task_key": "The key of the task that made the row",
}

# For each table, its comment; then each column's name, SQL type and comment.
RUN_TABLES: dict[str, tuple[str, list[tuple[str, str, str]]]] = {
    "runs": (
        "A run of a study.",
        [
            ("run_id", "VARCHAR", "Names the run; ids sort by starting time"),
            ("study", "VARCHAR", "The study"),
            ("cohort", "VARCHAR", "The cohort's name"),
            ("cohort_digest", "VARCHAR", "Digest of the cohort's recordings"),
            ("synthetic", "BOOLEAN", "Whether the recordings were generated, not measured"),
            ("protocol", "VARCHAR", CONTEXT_COMMENTS["protocol"]),
            ("size", "VARCHAR", CONTEXT_COMMENTS["size"]),
            (
                "status",
                "VARCHAR",
                "running, finished, failed, interrupted, or incomplete if rows are lost",
            ),
            ("started_at", "TIMESTAMP", "When it started, in UTC"),
            ("seconds", "DOUBLE", "Wall time, until it ended or last reported"),
            ("settings", "JSON", "Every setting, with its value"),
            ("notes", "VARCHAR[]", "What a reader should know of its cohort"),
            ("code_versions", "JSON", "Digest of each module that its tasks import"),
            ("library_versions", "JSON", "Version of each library that its tasks import"),
            ("revision", "BIGINT", "Counts the run's reports of its progress"),
        ],
    ),
    "task_runs": (
        "A task of a run.",
        [
            ("run_id", "VARCHAR", "The run"),
            ("task", "VARCHAR", "The task's name"),
            ("step", "VARCHAR", "The task's function, with its module"),
            ("task_key", "VARCHAR", "Digest of its code, arguments and inputs"),
            ("status", "VARCHAR", "computed, cached, failed, skipped, or pending if not reached"),
            ("seconds", "DOUBLE", "Time that computing it took; NULL unless it ran"),
            ("node", "VARCHAR", "The Ray node that ran it"),
            ("device", "VARCHAR", "cpu or cuda"),
            ("because", "VARCHAR", "Why it ran, failed or was skipped"),
            ("arguments", "VARCHAR", "The arguments of a failed task, abridged"),
            ("traceback", "VARCHAR", "The traceback of a failed task"),
            ("table_name", "VARCHAR", "The table that its rows go to"),
            ("variants", "VARCHAR[]", "The points of a sweep that use it; NULL outside a sweep"),
        ],
    ),
    "variants": (
        "A swept setting, at one point of a sweep.",
        [
            ("run_id", "VARCHAR", "The run"),
            ("variant", "VARCHAR", "The point of the sweep"),
            ("setting", "VARCHAR", "The setting's key"),
            ("value", "VARCHAR", "Its value there"),
        ],
    ),
}
