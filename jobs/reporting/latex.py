"""A table for LaTeX that fits the text's width. Its cells wrap; if need be, it comes in parts."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leadwise.jobs.reporting.blocks import ReportTable
from leadwise.jobs.reporting.tables import cell_texts, n_label_columns, numeric_columns

# Widths are in digits of \footnotesize, of which the 345 pt line of `article` holds 81.
_LINE = 78.0
_GAP = 1.5  # Between two columns.
_NARROW, _WIDE = frozenset(" .,:;()[]'’!|iljtfrI"), frozenset("mwMW%+−<>=≥≤±→&@")
_LONGEST_WORD = 20  # A longer one may break anywhere.
_PROSE = 24.0  # A column of sentences needs this much.
_MOST_LINES_ON_A_PAGE = 40
_BREAK = r"\allowbreak{}"
_LATEX = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    # After a row's end, LaTeX would take these for options.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    **{symbol: f"$_{digit}$" for digit, symbol in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{"ϱ": r"$\varrho$", "≈": r"$\approx$", "‖": r"$\|$", "√": r"$\surd$"},
    **{"−": "$-$", "–": "--", "±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\to$"},
    "`": r"\textasciigrave{}",
    "\N{ZERO WIDTH NON-JOINER}": "{}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{ZERO WIDTH SPACE}": _BREAK,
}
# pdfLaTeX has Greek letters only as commands, and only those unlike Latin ones.
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _LATEX[_letter] = f"$\\{_name.title() if _letter.isupper() else _name}$"
_TRANSLATIONS = str.maketrans(_LATEX)


@dataclass(frozen=True)
class _Column:
    texts: list[str]  # The title first.
    is_numeric: bool
    least: float  # Its width if it wraps wherever it can.
    most: float  # And if it does not.


def latex_table(table: ReportTable, caption: str) -> str:
    """The first line names the packages that it needs."""
    columns = [_column(table, at, numeric) for at, numeric in enumerate(numeric_columns(table))]
    parts = list(_parts(columns, n_label_columns(table)))
    lines = [r"% \usepackage{array,booktabs,longtable}"]
    for number, part in enumerate(parts, 1):
        which = f" Part {number} of {len(parts)}." if len(parts) > 1 else ""
        lines += _environment(part, _escaped(_breakable(caption) + which))
    return "\n".join([*lines, ""])


def _column(table: ReportTable, at: int, is_numeric: bool) -> _Column:
    cells = (cell_texts(row[at]) for row in table.rows)
    # A confidence interval goes under its value whole.
    texts = [" ".join([value, *after.replace(" ", "\xa0").split(" ")]) for value, after in cells]
    texts = [_breakable(text.strip()) for text in (cell_texts(table.columns[at])[0], *texts)]
    words = {word for text in set(texts) for word in re.split("[ \N{ZERO WIDTH SPACE}]", text)}
    widths = [*map(_width, texts)]
    least = max(*map(_width, words), min(max(widths[1:], default=0) / 3, _PROSE), 1)
    return _Column(texts, is_numeric, least + _GAP, max(least, *widths) + _GAP)


def _breakable(text: str) -> str:
    """Let a long name break after its joints, and else anywhere."""

    def broken(word: re.Match[str]) -> str:
        pieces = re.findall(rf"[^_+./]{{1,{_LONGEST_WORD // 2}}}[_+./]?|.", word[0])
        return "\N{ZERO WIDTH SPACE}".join(pieces)

    return re.sub(rf"\S{{{_LONGEST_WORD},}}", broken, text)


@functools.lru_cache(maxsize=4096)
def _width(text: str) -> float:
    return sum(
        0.72 if each in _NARROW else 1.7 if each in _WIDE else 1.55 if each.isupper() else 1.05
        for each in text.replace("\xa0", " ").replace("\N{ZERO WIDTH SPACE}", "")
    )


def _parts(columns: Sequence[_Column], n_labels: int) -> Iterator[list[_Column]]:
    """Share out the columns among as few tables as hold them. Each repeats the rows' labels."""
    while n_labels > 1 and sum(each.least for each in columns[:n_labels]) > _LINE * 0.6:
        n_labels -= 1
    part = list(columns[:n_labels])
    for column in columns[n_labels:]:
        if len(part) > n_labels and sum(each.least for each in (*part, column)) > _LINE:
            yield part
            part = list(columns[:n_labels])
        part.append(column)
    yield part


def _widths(columns: Sequence[_Column]) -> list[float]:
    """Give each column its least, and share the rest by need, the smallest needs first."""
    widths = [each.least for each in columns]
    by_need = sorted(range(len(columns)), key=lambda at: columns[at].most - columns[at].least)
    for n_served, at in enumerate(by_need):
        share = max(0.0, _LINE - sum(widths)) / (len(columns) - n_served)
        widths[at] = min(columns[at].most, widths[at] + share)
    return [width * min(1, _LINE / sum(widths)) for width in widths]


def _environment(columns: Sequence[_Column], caption: str) -> list[str]:
    widths = _widths(columns)
    layout = "".join(
        rf">{{\ragged{'left' if column.is_numeric else 'right'}\arraybackslash}}"
        rf"p{{\dimexpr{math.floor(1000 * width / _LINE) / 1000}\linewidth-2\tabcolsep}}"
        for column, width in zip(columns, widths, strict=True)
    )
    rows = list(zip(*(column.texts for column in columns), strict=True))
    header, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in rows)
    top, style = [r"\toprule", header, r"\midrule"], r"\footnotesize\tabcolsep=3pt"
    n_lines = sum(
        max(math.ceil(_width(text) / width) for text, width in zip(row, widths, strict=True))
        for row in rows[: _MOST_LINES_ON_A_PAGE + 1]
    )
    if n_lines > _MOST_LINES_ON_A_PAGE:
        start = [f"{{{style}", rf"\begin{{longtable}}{{{layout}}}", rf"\caption{{{caption}}} \\"]
        heads = [*top, r"\endfirsthead", *top, r"\endhead"]
        return [*start, *heads, *body, r"\bottomrule", r"\end{longtable}}"]
    start = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", style]
    end = [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return [*start, rf"\begin{{tabular}}{{{layout}}}", *top, *body, *end]


def _escaped(text: str) -> str:
    # TeX would join the two hyphens of an option into a dash.
    text = re.sub("-(?=-)", "-\N{ZERO WIDTH NON-JOINER}", text).translate(_TRANSLATIONS)
    return re.sub(r"\$(\\\w+)\$\N{COMBINING TILDE}", r"$\\tilde\1$", text)
