"""The `command` adapter, with one-line Python programs as the tool."""

import json
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench import Hit, Query
from membench.adapters.generic.mapping.placeholders import fill_arguments
from membench.errors import CallFailed, InputError
from membench.settings import load_settings
from tests.support.adapters import Record, opened, session, system_of
from tests.support.audits import checks_of

HISTORY = [session(1, "2023-05-08T13:56:00", "Ines: My parrot is Quill.", "Omar: I repair clocks.")]
FIRST = "[2023-05-08 13:56] Ines: My parrot is Quill."


def python(code, *arguments):
    return [sys.executable, "-IS", "-Xutf8", "-c", f"import json, os, sys\n{code}", *arguments]


def printing(text):
    return python("print(sys.argv[1])", text)


def tool(**keys):
    def value(given):
        if isinstance(given, dict):
            return "{" + ", ".join(f"{key} = {value(inner)}" for key, inner in given.items()) + "}"
        return json.dumps(given)

    lines = (f"{key} = {value(given)}\n" for key, given in ({"add": python("")} | keys).items())
    Path("tool.toml").write_text("".join(lines), encoding="utf-8")
    return "command:config=tool.toml"


def search(spec, question="parrot", **context):
    with opened(spec, **context) as memory:
        memory.load_sessions(HISTORY)
        return memory.search(Query(question, 3))


@pytest.mark.parametrize(
    ("printed", "results", "expected"),
    [
        (f"{FIRST}\n\nA summary.", None, [Hit(FIRST, ("t1-0",)), Hit("A summary.")]),
        ('[{"t": "x", "i": "t1-1"}]', {"text": "t", "id": "i"}, [Hit("x", ("t1-1",))]),
        (
            '{"t": "x", "i": "s1"}\n{"t": "y", "i": "?"}',
            {"text": "t", "id": "i"},
            [Hit("x", ("s1",)), Hit("y")],
        ),
        (
            '{"a": {"b": [{"m": {"t": "x"}, "s": 0.5, "d": "2023-05-08"}]}}',
            {"list": "a.b", "text": "m.t", "score": "s", "date": "d"},
            [Hit("x", (), 0.5, "2023-05-08")],
        ),
        ("", {"text": "t"}, []),
    ],
)
def test_reads_lines_json_and_json_lines(printed, results, expected):
    assert search(tool(search=printing(printed), **({"results": results} if results else {}))) == expected


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (printing("Warning: no index"), "returned no JSON list at hits"),
        (printing('{"hits": [{"body": 3}]}'), "has no text at body"),
        (python("sys.exit('The index is locked.')"), "exited with status 1: The index is locked"),
    ],
)
def test_a_failing_search_is_an_error_and_not_an_empty_memory(step, complaint):
    with pytest.raises(CallFailed, match=complaint):
        search(tool(search=step, results={"list": "hits", "text": "body"}))


def test_a_session_can_be_one_file_and_the_tool_can_answer():
    add = python("os.rename(sys.argv[1], 'kept')", "{file}")
    answer = python("print(open('kept').read(), sys.stdin.read(), sys.argv[1])", "{date}")
    spec = tool(unit="session", add=add, answer=answer)
    with opened(spec) as memory:
        memory.load_sessions(HISTORY)
        said = memory.answer_query(Query("Who?", asked_at="2024-01-02"))
    assert system_of(spec).traits.answers_itself
    assert said.splitlines() == [FIRST, "[2023-05-08 13:56] Omar: I repair clocks. Who? 2024-01-02"]


@pytest.mark.slow
def test_an_audit_neither_deletes_for_the_tool_nor_blames_it_for_the_files_it_was_given():
    reads_them_in_place = python("for name in os.listdir('inbox'): print(open('inbox/' + name).read())")
    spec = tool(add=python("", "{file}"), search=reads_them_in_place, delete=python(""))
    erase = checks_of(spec, "erase", memories=1)["erase"]
    assert (erase.result, erase.in_files) == ("fail", None)


def test_a_question_reaches_the_tool_as_plain_text():
    question = '$(echo hi); `id` > out "a b" {k} %PATH% 茶'
    [hit] = search(tool(search=python("print(json.dumps(sys.argv[1:]))", "{query}", "{{k}}")), question)
    assert json.loads(hit.text) == [question, "{k}"]


@given(st.text() | st.text("-@a{}\0"))
def test_no_data_becomes_a_flag_or_a_second_argument(text):
    [argument] = fill_arguments(["{query}"], {"query": text})
    assert not argument.startswith(("-", "@"))
    assert argument.endswith(text.replace("\0", " "))


def test_the_tool_gets_only_the_keys_it_asks_for(monkeypatch):
    monkeypatch.setenv("ZEP_API_KEY", "zep-0123456789")
    monkeypatch.setenv("HOME", "the-users-own")
    Path(".env").write_text("OPENAI_API_KEY=sk-0123456789", encoding="utf-8")
    step = python("print(json.dumps(dict(os.environ)))")
    [hit] = search(tool(search=step, inherit_env=["OPENAI_API_KEY", "HOME", "UNSET"]))
    env = json.loads(hit.text)
    assert (env["OPENAI_API_KEY"], env["HOME"]) == ("***", "the-users-own")  # It came, and is masked.
    assert not {"ZEP_API_KEY", "UNSET"} & set(env)


def test_the_tools_own_key_is_masked_in_its_complaint(monkeypatch):
    monkeypatch.setenv("TOOL_TOKEN", "tool-0123456789")
    step = python("sys.exit('Bad key ' + os.environ['TOOL_TOKEN'])")
    with pytest.raises(CallFailed, match=r"Bad key \*\*\*$"):
        search(tool(search=step, inherit_env=["TOOL_TOKEN"]))


def test_a_step_that_hangs_is_stopped():
    before = set(psutil.Process().children(recursive=True))
    with opened(tool(search=python("import time; time.sleep(600)"), timeout=0.2)) as memory:
        with pytest.raises(CallFailed, match=r"stopped after 0\.2 s"):
            memory.search(Query("parrot"))
        assert set(psutil.Process().children(recursive=True)) <= before


def test_a_failing_close_step_is_a_warning():
    record = Record()
    assert search(tool(search=python(""), close=python("sys.exit(4)")), record=record) == []
    assert "exited with status 4" in record.warnings[0]


def test_a_missing_program_is_named_before_the_run():
    assert "no-such-tool" in system_of(tool(search=["no-such-tool"])).lacks(load_settings())


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "either search or answer"),
        ({"search": ["x"], "answer": ["x"]}, "either search or answer"),
        ({"search": "x search {query}"}, "Bad search"),
        ({"search": ["x"], "serch": ["x"]}, "no setting called serch"),
        ({"search": ["x", "{text}"]}, "no placeholder {text} in search"),
        ({"search": ["{query}"]}, "in the program of search"),
        ({"search": ["x", "--{query}"]}, "let the data choose a flag"),
        ({"search": ["x"], "timeout": 0}, "Bad timeout"),
    ],
)
def test_a_bad_config_is_named(keys, complaint):
    with pytest.raises(InputError, match=rf"tool\.toml.*{complaint}"):
        system_of(tool(**keys))
