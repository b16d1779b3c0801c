import subprocess
import sys

import pytest


def printed(code):
    script = f"import sys; from membench.scoring.stemmer import stem; {code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_stemming_loads_neither_scipy_nor_the_rest_of_nltk():
    code = "print(stem('generously'), stem('dying'), {'nltk', 'scipy'} & set(sys.modules))"
    assert printed(code).strip() == "gener die set()"


@pytest.mark.slow
def test_nltk_still_imports_whole_afterwards():
    code = "first = stem('skies'); import nltk; print(first, nltk.PorterStemmer().stem('skies'))"
    assert printed(code).strip() == "sky sky"
