import os

import pytest
from random_programs import Checker


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_agrees_with_the_reference(target, tmp_path, seed):
    report = Checker(os.environ["KILN"], target, tmp_path).report(seed)
    assert report is None, report
