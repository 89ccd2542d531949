"""Run docs/tutorial.md, put what it prints into its `text` blocks, and write it again as a notebook.

python baselines/tutorial.py
"""

import contextlib
import io
import json
import re
import shutil
import tempfile

from pages import ROOT

PAGE = ROOT / "docs" / "tutorial.md"
STEP = re.compile(r"```python\n(.*?)```\n```text\n(.*?)```\n", re.DOTALL)


def notebook_of(page: str) -> dict:
    *parts, ending = STEP.split(page)
    cells = []
    for number, (prose, code, output) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True), 1):
        outputs = [{"output_type": "stream", "name": "stdout", "text": output}]
        cells.append({"cell_type": "markdown", "source": prose.strip()})
        cells.append({"cell_type": "code", "source": code.strip(), "execution_count": number, "outputs": outputs})
    cells.append({"cell_type": "markdown", "source": ending.strip()})
    return {
        "nbformat": 4,
        "nbformat_minor": 4,
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        "cells": [cell | {"metadata": {}} for cell in cells],
    }


def main() -> None:
    names: dict = {}

    def run(step: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
            exec(step[1], names)
        lines = [line.rstrip() for line in printed.getvalue().strip("\n").splitlines()]
        return "\n".join([f"```python\n{step[1]}```", "```text", *lines, "```\n"])

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page = STEP.sub(run, PAGE.read_text("utf-8"))
        shutil.copy("tutorial.png", ROOT / "docs" / "images")
    PAGE.write_text(page, "utf-8")
    PAGE.with_suffix(".ipynb").write_text(json.dumps(notebook_of(page), indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
