import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.errors import InputError
from membench.scoring.prompts import READER_PROMPTS, check_template, fill, one_line, placeholders


def test_fill_leaves_other_braces_alone():
    template = '{"verdict": "{gold}"} {unknown} {0} { {prediction}'
    filled = fill(template, gold="{prediction}", prediction=r"{gold} \1")
    assert filled == r'{"verdict": "{prediction}"} {unknown} {0} { {gold} \1'


def test_a_missing_placeholder_is_named():
    with pytest.raises(InputError, match=r"The judge prompt lacks \{prediction\}\."):
        check_template("{gold} {predicton}", ["gold", "prediction"], "judge prompt")


@pytest.mark.parametrize("prompt", READER_PROMPTS.values())
def test_reader_prompts_hold_the_context_once(prompt):
    assert placeholders(prompt) == {"context", "date", "question"}
    assert prompt.count("{context}") == prompt.splitlines().count("{context}") == 1


@given(st.text("a \n\r\x0b\x0c\x1c\x85\u2028\u2029"))
def test_no_kind_of_line_break_survives(text):
    assert len(one_line(text).splitlines()) <= 1
    assert one_line(text).count("a") == text.count("a")
