"""The lines of a recording's text, and the error that names one."""

import csv
import re
from typing import NamedTuple

DELIMITERS = ("\t", ";", ",", "|", " ")
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = {"nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "none"}
# A row whose first cell is a spreadsheet's error, such as #N/A, is broken data rather than a comment.
COMMENT = re.compile(r'[ \t"]*(?:%|//|```|#(?!N/A|[A-Z/0]+[!?]))')
_CELL_START = r"(?:^|(?<=[,;\t|])) *"
_COMMENT_OR_QUOTED = re.compile(rf'^{COMMENT.pattern}.*|{_CELL_START}"(?:[^"]|"")*+"(?= *(?:[,;\t|]|$))', re.MULTILINE)
_STRAY_QUOTE = re.compile(rf'{_CELL_START}"(?=[^"]*$)')


class BrokenLine(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


class TextLine(NamedTuple):
    number: int  # in the file, from 1
    text: str  # without a comment's mark
    is_comment: bool

    @property
    def words(self) -> list[str]:
        return re.findall(r'[^\s,;|"]+', self.text)

    @property
    def is_row(self) -> bool:
        """Whether it looks like data. A title such as `Survey 12 2024` is too short."""
        words = self.words
        numbers = sum(is_number(word) or word.lower() in MISSING for word in words)
        return not self.is_comment and (numbers >= len(words) / 2 if len(words) >= 4 else numbers == len(words) > 1)

    def cells(self, delimiter: str) -> list[str]:
        """Without the empty ones at the end."""
        text = " ".join(self.text.split()) if delimiter == " " else self.text.rstrip(f"{delimiter} ")
        try:
            return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error as error:
            raise BrokenLine(self.number, str(error)) from None


def lines_of(text: str) -> list[TextLine]:
    """The lines that are not blank. A row whose quoted cells hold line breaks counts as one line."""
    lines, number = [], 1
    for line in _COMMENT_OR_QUOTED.sub(lambda found: found[0].replace("\n", "\0"), text).split("\n"):
        plain, is_comment = line.replace("\0", " "), COMMENT.match(line) is not None
        if plain.strip(' \t,;|"\xa0'):
            plain = _STRAY_QUOTE.sub("", plain) if plain.count('"') % 2 else plain
            lines.append(TextLine(number, plain.lstrip("#%/ ") if is_comment else plain, is_comment))
        number += 1 + line.count("\0")
    return lines


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, plain_number(text)) is not None


def plain_number(text: str) -> str:
    return text.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
