"""The lines, cells and numbers of a recording's text."""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

DELIMITERS = ("\t", ";", ",", "|", " ")
MISSING = {"nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "none"}
# A row whose first cell is a spreadsheet's error, such as #N/A, is broken data rather than a comment.
COMMENT = re.compile(r'[\s"]*(%|//|```|#(?!N/A|[A-Z/0]+[!?]))')
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
OPENS_QUOTE = re.compile(r'(^|[,;\t|]) *"([^"]|"")*$')
CLOSES_QUOTE = re.compile(r'([^"]|"")*" *([,;\t|]|$)')
MOST_LINES_IN_A_CELL = 100


class BrokenLine(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


class Line(NamedTuple):
    number: int  # in the file, from 1
    text: str
    is_comment: bool

    @property
    def content(self) -> str:
        """Without a comment's mark."""
        return self.text.lstrip("#%/ ") if self.is_comment else self.text

    @property
    def words(self) -> list[str]:
        return re.findall(r'[^\s,;|"]+', self.content)

    @property
    def looks_like_data(self) -> bool:
        words = self.words
        numbers = sum(is_number(word) or word.lower() in MISSING for word in words)
        return not self.is_comment and numbers >= max(2, len(words) / 2)

    def cells(self, delimiter: str) -> list[str]:
        text = " ".join(self.content.split()) if delimiter == " " else self.content
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise BrokenLine(self.number, str(error)) from None
        return [cell.strip() for cell in cells]

    def filled_cells(self, delimiter: str) -> list[str]:
        """Without the empty cells at the end."""
        cells = self.cells(delimiter)
        while cells and not cells[-1]:
            cells.pop()
        return cells


def lines_of(text: str) -> Iterator[Line]:
    """The lines that are not blank. A row whose quoted cells hold line breaks counts as one line."""
    texts = text.split("\n")
    index = 0
    while index < len(texts):
        number = index + 1
        line = texts[index]
        is_comment = COMMENT.match(line) is not None
        index += 1
        while not is_comment and line.count('"') % 2 and OPENS_QUOTE.search(line):
            rest = _rest_of_cell(texts[index : index + MOST_LINES_IN_A_CELL])
            if not rest:
                break
            line = " ".join([line, *rest])
            index += len(rest)
        if line.strip(' \t,;|"\xa0'):
            yield Line(number, line, is_comment)


def _rest_of_cell(texts: list[str]) -> list[str]:
    """The lines up to the quote that closes an open cell. There are none after a stray quote."""
    for count, text in enumerate(texts, 1):
        if '"' in text.replace('""', ""):
            return texts[:count] if CLOSES_QUOTE.match(text) else []
    return []


def is_number(text: str) -> bool:
    return NUMBER.fullmatch(_plain(text)) is not None


def number_in(line: Line, name: str, text: str) -> float:
    value = float(_plain(text)) if is_number(text) else math.nan
    if not abs(value) < 1e15:
        raise BrokenLine(line.number, f"{name} is '{text[:40]}', which is not a usable number")
    return value


def _plain(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
