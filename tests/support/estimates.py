"""Rows of `estimates`, by their item and metric."""


def figures(rows):
    return {(row.item, row.metric): row for row in rows}


def values(rows):
    return {name: row.value for name, row in figures(rows).items()}
