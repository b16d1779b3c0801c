import copy
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.sources import report_of_document
from membench.reports.data.scorecard_file import parse_scorecard
from membench.reports.render import exports
from membench.reports.scorecard import Report
from membench.store.database import Database
from tests.support.scorecards import differences_in, document_of, eventful_run, report_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("home") / "membench.db")
    document = document_of(Report.of_run(db, eventful_run(db, questions=12, cases=3)))
    db.close()
    return document


@pytest.fixture
def document(original):
    return copy.deepcopy(original)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        yield path
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*path, key))


def holder(document, path):
    for key in path[:-1]:
        document = document[key]
    return document


def test_an_untouched_scorecard_is_consistent_in_any_order_of_rows(document):
    assert differences_in(document) == []
    document["questions"].reverse()
    assert differences_in(document) == []


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        (
            ("systems", 1, "metrics", "accuracy", "value"),
            0.99,
            "systems[beta].metrics.accuracy.value: stated 0.99",
        ),
        (("systems", 0, "metrics", "accuracy", "low"), 0.9, "systems[alpha].metrics.accuracy.low"),
        (("systems", 1, "counts", "error"), 0, "systems[beta].counts.error: stated 0, recomputed 2"),
        (("systems", 0, "categories", "temporal", "counts", "wrong"), 9, "categories.temporal.counts.wrong"),
        (("systems", 0, "cost_usd"), 0, "systems[alpha].cost_usd"),
        (("systems", 0, "latency", "search", "p50"), 0, "latency.search.p50"),
        (("systems", 0, "bounds"), None, "systems[alpha].bounds: stated nothing"),
        (("comparisons", 0, "verdict"), "b", "comparisons[alpha, beta].verdict"),
        (("comparisons", 0, "p_adjusted"), 0.9, "comparisons[alpha, beta].p_adjusted"),
        (("comparisons",), [], "comparisons[alpha, beta]: stated nothing"),
        (("headline", "winner"), "beta", "headline.winner"),
        (("headline", "sentence"), "beta wins.", "headline.sentence"),
        (("coverage",), "complete", 'coverage: stated "complete", recomputed "partial"'),
        (("run", "scored"), True, "run.scored"),
        (("run", "pass"), 1, "run.pass: stated 1, recomputed 2"),
        (("warnings",), [], "warnings: lacks"),
        (("published", 0, "value"), 0.5, "published"),
        (("disclosure", "overrides"), 0, "disclosure.overrides"),
        (("disclosure", "k"), 5, "disclosure.k: stated 5"),
        (("disclosure", "prompts", "reader/short", "text"), "Be kind.", "does not have the stated SHA-256"),
        (("questions", 0, "outcome"), "wrong", 'questions[q0, alpha].outcome: stated "wrong"'),
        (("questions", 0, "verdicts", 1, "verdict"), "wrong", "questions[q0, alpha].outcome"),
        (("questions", 0, "verdicts", 1, "judge"), "another", "was judged by second-judge, not another"),
        (("questions", 0, "verdicts", 1, "pass"), 1, "two verdicts in one pass"),
        (("questions", 0, "verdicts", 1, "pass"), 7, "pass 7 is not disclosed"),
        (("questions", 0, "answer"), "nonsense", "questions[q0, alpha].scores.f1: stated 1.0, recomputed 0"),
        (("questions", 0, "retrieved"), [["D9:9"]], "questions[q0, alpha].scores.recall_at_k"),
        (("questions", 0, "retrieved"), [["D1:1"]] * 11, "11 hits, though k is 10"),
        (("questions", 0, "category"), "temporal", "category: the row of alpha says otherwise"),
        (("questions", 0, "scores", "f1"), 7, "its f1 of 7.0 is not from 0 to 1"),
        (("questions", 0, "system"), "gamma", "there is no such system"),
        (("questions", 0, "id"), "q1", "questions[q1, alpha]: it occurs twice"),
    ],
)
def test_an_edit_is_named(document, path, value, named):
    holder(document, path)[path[-1]] = value
    assert any(named in difference for difference in differences_in(document))


def nudged(document, paths):
    document = copy.deepcopy(document)
    for path in paths:
        part = holder(document, path)
        part[path[-1]] += 1 if isinstance(part[path[-1]], int) else 1e-3
    return document


def test_every_computed_figure_is_checked(document):
    """The first of each kind, but for what only the meter, the ingestion and the process know."""
    unchecked = {"usage", "write", "process_deaths", "temporal", "open_domain", "single_hop"}
    computed = ("systems", "comparisons", "control_comparisons", "passes")
    paths = {
        tuple(
            key for key in path if isinstance(key, str) and key not in document["systems"][0]["metrics"]
        ): path
        for path in leaves(document)
        if path[0] in computed and not unchecked & set(path)
        if type(holder(document, path)[path[-1]]) in (int, float)
    }
    assert len(paths) > 90
    together = "\n".join(differences_in(nudged(document, paths.values())))
    for path in paths.values():
        name = "".join(rf"\.?{key}" if isinstance(key, str) else r"\[[^]]*\]" for key in path)
        if not re.search(f"^{name}: stated", together, re.MULTILINE):
            assert differences_in(nudged(document, [path])), path


def test_dropping_a_failed_row_is_noticed(document):
    document["questions"].remove(next(row for row in document["questions"] if row["outcome"] == "error"))
    assert differences_in(document) == [
        "questions[q1, beta]: the row is missing, though another system has one"
    ]


def test_claiming_another_version_does_not_get_a_false_sentence_shown(document):
    honest = document["headline"]["sentence"]
    document |= {"written_by": "9.9", "warnings": []}
    document["headline"]["sentence"] = "beta wins."
    card = report_of_document(json.dumps(document).encode(), "s.json").card
    assert card.headline.sentence == honest
    assert card.warnings


@pytest.mark.parametrize(
    "options",
    [
        {"judged": False},
        {"judged": False, "systems": {"a": {"granularity": "none"}, "b": {"granularity": None}}},
        {"result": lambda *_: {"status": "pending"}, "state": "queued"},
        {"result": lambda *_: {"status": "retrieved", "scores": {"mrr": 1.0}}, "state": "cancelled"},
        {"kind": "answers", "systems": {"a": {"answers_itself": True}}},
        {"questions": 1},
        {"spec": {"benchmark": "longmemeval"}, "plan": {"command": "membench run"}},
        {"spec": {"benchmark": "from-a-later-version"}, "plan": {"command": "membench run"}},
    ],
)
def test_every_kind_of_run_verifies(db, options):
    assert differences_in(document_of(report_of(db, **options))) == []


ODD_VALUES = st.sampled_from(
    [None, -1, 0, 10**30, 1e308, -1e308, "", "x", "\ud800", [], {}, True, [[]], {"x": {}}]
)


@settings(max_examples=60)
@given(st.data())
def test_no_damage_to_a_scorecard_ends_in_a_traceback(original, data):
    document = copy.deepcopy(original)
    section = data.draw(st.sampled_from(sorted(name for name in document if document[name])))
    path = data.draw(st.sampled_from(list(leaves(document[section], (section,)))))
    path = path[: data.draw(st.integers(max(1, len(path) - 2), len(path)))]
    holder(document, path)[path[-1]] = data.draw(ODD_VALUES)
    with suppress(InputError):
        differences_in(document)
        report = report_of_document(json.dumps(document).encode(), "s.json")
        assert all(exports.export_bytes(report, kind) for kind in ("md", "csv", "json"))
        combine([report, report])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not JSON"),
        (b'{"format": 1, "run"', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"\x89PNG\r\n", "not JSON"),
        (b"[]", "not a membench scorecard"),
        (b'{"format": 2, "run": {}}', "format 2. Upgrade membench"),
        (b'{"format": 1, "run": {}}', "no question rows"),
        (b'{"format": 1, "run": {}, "questions": []}', "run.id: Field required"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_scorecard_is_named(data, cause):
    with pytest.raises(InputError, match=rf"s\.json.*{cause}"):
        parse_scorecard(data, "s.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_scorecard_saved_on_windows_opens(document, encoding):
    data = json.dumps(document, indent=1).replace("\n", "\r\n").encode(encoding)
    assert parse_scorecard(data, "s.json").run.id == document["run"]["id"]
