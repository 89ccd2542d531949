"""Putting a measured table into its place in the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def print_table(rows: list[list[str]]) -> str:
    """Print the rows as Markdown, and return that. The first row is the header."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    table = "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
    print(table, end="\n\n", flush=True)
    return table


def replace_section(page: str, name: str, rows: list[list[str]], caption: str = "") -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`. The first row is the header."""
    table = print_table(rows) + f"\n\n{caption}" * bool(caption)
    path, pattern = ROOT / page, re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, found = pattern.subn(lambda match: f"{match[1]}{table}\n{match[2]}", path.read_text("utf-8"))
    if not found:
        raise SystemExit(f"{path} has no section '{name}'")
    path.write_text(text, "utf-8")
