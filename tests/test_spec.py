import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.errors import InputError
from membench.spec import Mark, RunSpec, SystemSpec

NAMES = st.from_regex(r"[a-z][a-z_]{0,8}", fullmatch=True).filter(lambda name: name != "label")


@pytest.mark.parametrize(
    ("text", "adapter", "options", "label"),
    [
        ("bm25", "bm25", {}, None),
        ("hybrid:window=2, rerank=true,label=Best", "hybrid", {"window": "2", "rerank": "true"}, "Best"),
        ("http:url=http://127.0.0.1:80/a.py:B", "http", {"url": "http://127.0.0.1:80/a.py:B"}, None),
        (r"C:\My Files\mine.py:Mine:size=3", r"C:\My Files\mine.py:Mine", {"size": "3"}, None),
        ('x:a="1,""2""",b=', "x", {"a": '1,"2"', "b": ""}, None),
        ('x:"a=1,2",b=3', "x", {"a": "1,2", "b": "3"}, None),
    ],
)
def test_an_adapter_spec_is_read(text, adapter, options, label):
    assert SystemSpec.parse(text) == SystemSpec(adapter=adapter, options=options, label=label)


@pytest.mark.parametrize("text", ["", "mine.py", "x:a", 'x:a="1', "x:a=1,a=2", "a b"])
def test_an_unreadable_adapter_spec_is_refused(text):
    with pytest.raises(InputError, match="adapter"):
        SystemSpec.parse(text)


@given(st.sampled_from(["bm25", "a b/é.py:Mine"]), st.dictionaries(NAMES, st.text(), max_size=4))
def test_any_options_survive_being_written_and_read(adapter, options):
    spec = SystemSpec(adapter=adapter, options=options)
    assert SystemSpec.parse(str(spec)) == spec


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"limit": 0}, r"Bad limit: .*\(got 0\)"),
        ({"k": "many"}, "Bad k"),
        ({"budget": float("nan")}, "Bad budget"),
        ({"adapters": []}, "No adapters given"),
        ({"limt": 5}, "no setting called limt"),
    ],
)
def test_a_bad_value_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        RunSpec(**{"benchmark": "demo", "adapters": ["bm25"]} | fields)


def test_one_model_named_is_both_reader_and_judge():
    keyless = RunSpec(benchmark="demo", adapters=["bm25"])
    assert (keyless.reader_model, keyless.judge) == (None, None)
    for spec in (
        keyless.changed(answer_model="m"),
        RunSpec(benchmark="d", adapters=["a"], judge_models=["m"]),
    ):
        assert (spec.reader_model, spec.judge.models) == ("m", ("m",))


def test_secrets_are_redacted_wherever_they_stand():
    spec = RunSpec(
        benchmark="demo",
        adapters=["x:apiKey=secret-1,url=https://me:secret-2@host/?token=secret-3,max_tokens=5"],
        answer_model="command:agent --api-key secret-4",
    )
    shown = spec.redacted()
    assert "secret-" not in shown.model_dump_json()
    assert shown.adapters[0].options["max_tokens"] == "5"
    login = "bWU6c2VjcmV0LTI"  # "me:secret-2", as a Basic header carries it.
    assert set(spec.secrets()) == {login, *(f"secret-{number}" for number in range(1, 5))}


def test_every_field_says_whether_a_repeat_takes_it():
    assert sorted(RunSpec.marked(Mark.EXPERIMENT) + RunSpec.marked(Mark.LOCAL)) == sorted(
        RunSpec.model_fields
    )
