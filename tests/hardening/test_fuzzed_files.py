import itertools

import pytest

from fuzz import READERS, trials


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_loads_or_gets_a_clear_error(reader, tmp_path):
    assert set(itertools.islice(trials(reader, tmp_path), 150)) == {True, False}
