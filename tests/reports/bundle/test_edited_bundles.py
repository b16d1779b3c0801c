import base64
import copy
import gzip
import random
import zlib

import pytest

from membench.errors import InputError
from membench.reports.bundle import reading, writing
from membench.reports.bundle.writing import bundle_bytes
from membench.reports.data.memories import listings_by_case, read_remembered
from membench.reports.listing import list_summaries
from membench.reports.render.exports import export_bytes
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.results import as_question, get_detail, list_questions
from membench.store.runs import list_runs
from tests.support import listings
from tests.support.bundles import first, imported, lines_of, move_home, sealed
from tests.support.engine import MODEL, database, run_here
from tests.support.runs import store_run

ODD = (None, True, -1, 0, 3, 10**30, 1e308, "", "../x", "<script>", "command:x", [], [[]], {}, {"a": None})


@pytest.fixture
def bundle(db, monkeypatch, tmp_path):
    made = bundle_bytes(db, store_run(db, questions=4, cases=2))
    move_home(monkeypatch, tmp_path / "second")
    return made


def edited(change):
    def edit(bundle):
        lines = lines_of(bundle)
        change(lines)
        return sealed(lines)

    return edit


def without(kind):
    return edited(lambda lines: lines.remove([kind, first(lines, kind)]))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda b: b[: len(b) // 2], "cut short"),
        (lambda b: gzip.decompress(b), "not gzipped"),
        (lambda b: gzip.compress(b"[1]\n"), "Line 1 is not a record"),
        (lambda b: gzip.compress(gzip.decompress(b).replace(b'"wrong"', b'"correct"')), "checksum"),
        (lambda b: b + gzip.compress(b"{}"), "checksum"),
        (lambda b: gzip.compress(b" " * 30_000_000), "unpacks to more than"),
        (edited(lambda lines: first(lines, "bundle").update(format=2)), "format 2.*Upgrade"),
        (edited(lambda lines: first(lines, "bundle").update(state="running")), "Bad state"),
        (edited(lambda lines: first(lines, "result").update(system="gamma")), "system on line"),
        (edited(lambda lines: first(lines, "result").update(status="error")), "about no answer"),
        (edited(lambda lines: lines.append(["verdict", first(lines, "verdict")])), "same verdict twice"),
        (edited(lambda lines: first(lines, "bundle")["plan"].update(reader={"a": 1})), "reader has no model"),
        (without("question"), "question_id on line"),
        (edited(lambda lines: [lines.remove([k, first(lines, k)]) for k in ("result", "verdict")]), "lacks"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_cause_and_changes_nothing(bundle, edit, cause):
    db = database()
    with pytest.raises(InputError, match=cause):
        imported(db, edit(bundle))
    assert not list_runs(db)
    assert not list((db.home / "tmp").iterdir())


def test_a_line_past_the_limit_is_refused(bundle, monkeypatch):
    monkeypatch.setattr(reading, "MOST_LINE_BYTES", 100)
    with pytest.raises(InputError, match="at most"):
        imported(database(), bundle)


def test_a_large_runs_hits_travel_as_they_are_stored_and_are_checked_too(db, monkeypatch, tmp_path):
    monkeypatch.setattr(writing, "_PACKED_ANEW_BYTES", 0)
    run = store_run(db, questions=4)
    lines = lines_of(bundle_bytes(db, run))
    move_home(monkeypatch, tmp_path / "second")
    imported(database(), sealed(lines))
    blobs = "SELECT key, data FROM blob ORDER BY key"
    assert database().rows(blobs) == db.rows(blobs)
    for packed in (b"junk", zlib.compress(b'[{"text": 1}]'), zlib.compress(b"[]")[:-2]):
        first(lines, "hits")["packed"] = base64.b64encode(packed).decode()
        with pytest.raises(InputError, match="packed data on line"):
            imported(database(), sealed(lines))


def mutate(lines, chance):
    """Change or drop one value, at any depth, of a record of a random kind."""
    kind = chance.choice(["bundle"] * 3 + sorted({kind for kind, _ in lines}))
    holder = chance.choice([fields for each, fields in lines if each == kind])
    while True:
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.85):
            break
        holder = holder[key]
    if chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = chance.choice(ODD)
    return kind, key


@pytest.mark.slow
def test_a_bundle_edited_by_hand_is_refused_or_reads_as_a_run(model_server, monkeypatch, tmp_path, rounds=60):
    run = run_here(f"{listings.__file__}:Repeats", "bm25", answer_model=MODEL, limit=2)
    lines, chance, accepted = lines_of(bundle_bytes(database(), run)), random.Random(0), 0
    move_home(monkeypatch, tmp_path / "second")
    db = database()
    for _ in range(rounds):
        changed, before = copy.deepcopy(lines), len(list_runs(db))
        print(mutate(changed, chance))
        first(changed, "bundle")["written_by"] = str(chance.random())
        try:
            run = imported(db, sealed(changed))
        except InputError:
            assert len(list_runs(db)) == before
            continue
        accepted += 1
        report = Report.of_run(db, run)
        assert all(export_bytes(report, kind) for kind in ("json", "md", "csv"))
        assert all(get_detail(db, ResultKey(run.id, r["system"], 0, r["id"])) for r in report.results())
        assert all(map(as_question, list_questions(db, run.id)))
        for listed in listings_by_case(db, run).values():
            assert list(read_remembered(db, run.id, listed).rows(listed[0].system)) is not None
        assert lines_of(bundle_bytes(db, run))
    assert 0 < accepted == len(list_summaries(db)) < rounds
