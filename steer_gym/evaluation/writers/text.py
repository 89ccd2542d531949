"""Tables for a terminal, or as plain text, Markdown, HTML or LaTeX. Every cell stays text in each."""

import io
import re
from html import escape
from typing import NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from steer_gym._files import printable

VERDICT_STYLES = {"better": "bold blue", "worse": "bold red"}
# Output that is redirected on Windows is encoded as cp1252, which has no box-drawing characters.
ASCII_RULE = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # stands under it
    is_prose: bool = False  # whether its last column holds sentences, which must wrap and are not for a paper

    def printable(self) -> "TextTable":
        """Without control characters, which a terminal would obey and LaTeX cannot read."""
        header, *rows = ([printable(cell) for cell in row] for row in (self.header, *self.rows))
        return TextTable(printable(self.title), header, rows, printable(self.note), self.is_prose)


def verdict_of(cell: str) -> str:
    """The "better" or "worse" that a cell starts with, if any."""
    word, colon, _ = cell.partition(":")
    return word if colon and word in VERDICT_STYLES else ""


def show(tables: list[TextTable], console: Console, rule: box.Box = box.SIMPLE_HEAD) -> None:
    if not console.encoding.startswith("utf"):
        rule = ASCII_RULE
    for table in tables:
        grid = rich.table.Table(box=rule, pad_edge=False, show_edge=False)
        for name in table.header:
            grid.add_column(Text(name), overflow="fold")
        width = sum(max(map(len, column)) + 3 for column in zip(table.header, *table.rows, strict=True))
        for row in table.rows:
            if width > console.width:  # break before an interval rather than within it
                row = [cell.replace(" [", "\n[") for cell in row]
            grid.add_row(*(Text(cell, VERDICT_STYLES.get(verdict_of(cell), "")) for cell in row))
        if table.title:
            console.print(Text(table.title, "bold"))
        console.print(grid)
        if table.note:
            console.print(Text(table.note, "dim"))
        console.print()


def plain(tables: list[TextTable]) -> str:
    text = io.StringIO()
    show(tables, Console(file=text, width=160, force_terminal=False, force_jupyter=False), ASCII_RULE)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def markdown(tables: list[TextTable]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_<>|&]|\](?=[(\[]))", r"\\\1", _one_line(cell)).replace("](", "]\\(")

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |\n"

    return "\n".join(
        f"{text(table.title)}\n\n{line(table.header)}|{'---|' * len(table.header)}\n{''.join(map(line, table.rows))}"
        + f"\n{text(table.note)}\n" * bool(table.note)
        for table in tables
    )


def html(tables: list[TextTable]) -> str:
    """For a notebook, which brings its own style."""

    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    parts = []
    for table in tables:
        if table.title:
            parts.append(f"<p><strong>{escape(table.title)}</strong></p>")
        body = "".join(line("td", row) for row in table.rows)
        parts.append(f"<table><thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table>")
        if table.note:
            parts.append(f"<p>{escape(table.note)}</p>")
    # These classes keep MathJax from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def latex(tables: list[TextTable], origin: TextTable, subject: str) -> str:
    """A float for each table, to `\\input` into a paper. `origin` becomes a comment, and each caption has `subject`."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    lines += [f"% {name}: {_one_line(cell)}" for name, cell in zip(origin.header, *origin.rows, strict=True)]
    for table in (table for table in tables if not table.is_prose):
        caption = table.title if subject in table.title else f"{subject}. {table.title or 'Further metrics'}"
        caption += f". {table.note}" * bool(table.note)
        lines += [
            "",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex_text(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # shrinks only what is too wide
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            _latex_row(table.header),
            r"\midrule",
            *map(_latex_row, table.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    row = " & ".join(map(_latex_text, cells))
    if row.startswith(("[", "*")):  # the line before would take it for an argument
        row = "{}" + row
    return row + r" \\"


def _latex_text(cell: str) -> str:
    escaped = _one_line(cell).translate(LATEX_ESCAPES)
    escaped = re.sub(r"(?<![^\s\[])-(?=\d)", "$-$", escaped)  # a minus sign, not a hyphen
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens, not a dash


def _one_line(cell: str) -> str:
    return " ".join(cell.split())
