"""Stores synthetic runs quickly, without the engine: 100,000 judgments take a few seconds."""

import json
import random
from contextlib import closing

from membench import __version__
from membench.records import Question
from membench.spec import RunSpec
from membench.store.changes import pack
from membench.store.jobs import new_job_id, update_job
from membench.store.plan import DatasetPlan, RunPlan, SystemPlan
from membench.store.runs import create_run, get_run, question_columns, touch
from membench.store.tables import JudgingPass, Memory, Result, Run, UsageRow

CATEGORIES = ("multi_hop", "temporal", "open_domain", "single_hop")
FLOOR = {"role": "control", "skill": 0.05, "granularity": None}
CEILING = {"role": "control", "skill": 0.95, "exempt": True}
_RESULT_DEFAULTS = {name: field.default for name, field in Result.model_fields.items()}


def store_run(
    db,
    systems=None,
    *,
    questions=40,
    cases=10,
    repeats=1,
    judged=True,
    state="finished",
    kind="bake-off",
    seed=0,
    categories=CATEGORIES,
    errata=(),
    question=None,
    result=None,
    spec=None,
    plan=None,
    by_content=True,
    check="pass",
):
    """Store a run of questions q0, q1, ... and return it.

    `systems` maps a name to its chance of being right, or to a dict of `skill`, `granularity`, `remote`,
    `warnings` and SystemPlan fields (see FLOOR and CEILING). `question(index)` returns Question fields to
    change. `result(system, repeat, index)` returns Result columns to change, and may add `right` (bool),
    `verdict` (None for no row), `split` and `verdict_scores`. `spec` and `plan` change their fields.
    Without `by_content`, rows record only the ids that hits named, as they did before 0.3.
    `errata` holds question indexes. `check` is the result of the judge's check, or None.
    An active `state` lasts only inside `own_job(db, run.id)`.
    """
    traits = {
        name: {"skill": 0.6, "granularity": "turn"} | (given if isinstance(given, dict) else {"skill": given})
        for name, given in (systems or {"alpha": 0.8, "beta": 0.5}).items()
    }
    asked = [_question(index, categories, (question or _same)(index)) for index in range(questions)]
    run = _run(traits, categories, judged, repeats, spec or {}, plan or {})
    run.kind, run.name = kind, run.spec.name
    run_id = run.id
    rows = (
        question_columns(each, f"case-{index % cases}", index, "Wrong gold." if index in errata else None)
        | {"excerpt": [_turn(turn) for turn in each.evidence]}
        for index, each in enumerate(asked)
    )
    create_run(db, run, rows, [], _judging(run_id, 1, "judge-model", "judge", check) if judged else None)
    update_job(db, run_id, state=state)

    chance, results, verdicts, blobs = random.Random(seed), [], [], {}
    for place, (name, trait) in enumerate(traits.items()):
        for repeat in range(repeats):
            for index, each in enumerate(asked):
                changes = dict((result or _same)(name, repeat, index) or {})
                right = changes.pop("right", chance.random() < trait["skill"])
                key = {"run_id": run_id, "system": name, "repeat": repeat, "question_id": each.id}
                verdict = _verdict(key, 1, changes.pop("verdict", "correct" if right else "wrong"), changes)
                status = changes.get("status", "done")
                done = _result(each, trait, right, judged, place, chance, blobs) if status == "done" else {}
                row = _RESULT_DEFAULTS | {"scores": {}} | key | done | changes
                results.append(_traced(row, right) if done and by_content and kind != "answers" else row)
                if judged and status == "done" and verdict["verdict"]:
                    verdicts.append(verdict)
    _insert(
        db, run_id, "blob", [{"run_id": run_id, "key": key, "data": data} for key, data in blobs.values()]
    )
    _insert(db, run_id, "result", results)
    _insert(db, run_id, "verdict", verdicts)
    if kind != "answers":
        _store_costs(db, run_id, traits, min(cases, questions), questions * repeats * judged, chance)
    with db.read() as session:
        return session.get(Run, run_id)


def add_pass(db, run, verdict, *, model="second-judge", source="judge", check="pass"):
    """Append a pass. `verdict(system, repeat, index)` gives a verdict, or None for no row."""
    number = 1 + db.rows("SELECT count(*) FROM judging_pass WHERE run_id = ?", [run.id])[0][0]
    with db.write() as session:
        session.add(_judging(run.id, number, model, source, check))
    answers = "SELECT system, repeat, question_id FROM result WHERE run_id = ? AND status = 'done'"
    rows = [
        _verdict(
            {"run_id": run.id, "system": system, "repeat": repeat, "question_id": id_}, number, given, {}
        )
        for system, repeat, id_ in db.rows(answers, [run.id])
        if (given := verdict(system, repeat, int(id_[1:])))
    ]
    _insert(db, run.id, "verdict", rows)
    return get_run(db, run.id)


def _same(*_):
    return {}


def _question(index, categories, changes):
    fields = {
        "id": f"q{index}",
        "text": f"What is fact {index}?",
        "category": categories[index % len(categories)],
        "gold": f"value {index}",
        "evidence": ("D1:1", "D1:2"),
    }
    return Question(**fields | (changes or {}))


def _turn(turn_id):
    text = f"This is turn {turn_id}."
    return {"id": turn_id, "speaker": "A", "text": text, "date": "2024-01-01", "session": "D1", "gold": True}


def _run(traits, categories, judged, repeats, spec, plan):
    models = {"answer_model": "reader-model", "judge_models": ["judge-model"]} if judged else {}
    adapters = [{"adapter": "bm25", "label": name} for name in traits]
    run_spec = RunSpec(
        **{"benchmark": "locomo", "adapters": adapters, "repeats": repeats, "k": 10} | models | spec
    )
    run_spec = run_spec.changed(context_tokens=run_spec.context_size)  # As planning does.
    dataset = DatasetPlan(
        name=run_spec.benchmark,
        variant=None,
        revision="r1",
        sha256="a" * 64,
        pinned=True,
        licence="Synthetic",
    )
    fields = {
        "dataset": dataset,
        "systems": [
            SystemPlan(**{"name": name, "adapter": "bm25", "unmetered": trait.get("remote", False)} | trait)
            for name, trait in traits.items()
        ],
        "categories": list(categories),
        "category_ids": {name: str(number) for number, name in enumerate(categories, 1)},
        "reader": {"model": run_spec.reader_model, "mode": "one-shot"} if judged else None,
        "reader_prompts": {"short": "{context}\nQuestion: {question}"} if judged else {},
        "workers": 8,
        "membench_version": __version__,
        "command": "membench run --benchmark locomo --adapter bm25",
    }
    run_id = new_job_id("run")
    return Run(
        id=run_id,
        memories_of=run_id,
        spec_json=run_spec.model_dump(mode="json"),
        plan_json=RunPlan(**fields | plan).model_dump(mode="json"),
    )


def _judging(run_id, number, model, source, check):
    prompts = {"default": "Question: {question}\nGold answer: {gold}\nPrediction: {prediction}"}
    checked = {"result": check, "summary": f"The judge's check ended in {check}.", "probes": 24}
    return JudgingPass(
        run_id=run_id,
        number=number,
        source=source,
        judge_json={"models": [model]},
        prompts=prompts,
        judge_check=checked if check and source == "judge" else None,
    )


def _verdict(key, number, verdict, changes):
    value = {"correct": 1.0, "wrong": 0.0}.get(verdict)
    reply = {"correct": "YES", "wrong": "NO"}.get(verdict, "Hmm.")
    vote = {"judge": "judge-model", "prompt": "default", "item": None, "swapped": False}
    return key | {
        "pass_number": number,
        "verdict": verdict,
        "split": changes.pop("split", False),
        "scores": changes.pop("verdict_scores", {}),
        "cost_usd": 0.0001,
        "items": [],
        "votes": [vote | {"reply": reply, "value": value}],
    }


def _result(question, trait, right, judged, place, chance, blobs):
    granularity = trait["granularity"]
    found = 0 if granularity is None else 2 if right else chance.choice((0, 1, 2) if judged else (0, 1))
    rank = chance.randint(1, 8)
    shape = (granularity, found, rank)
    if shape not in blobs:
        ids = [f"D2:{n}" for n in range(10 if granularity else 0)]
        ids[rank - 1 : rank - 1 + found] = ("D1:1", "D1:2")[:found]
        blobs[shape] = pack([_hit(turn, granularity) for turn in ids])
    columns = {
        "status": "done",
        "granularity": granularity,
        "scores": {"lexical_match": float(right), "history_share": 0.02 * bool(granularity)},
        "context_tokens": (400 + 300 * place + rank) * bool(granularity),
        "search_s": chance.lognormvariate(-4 + place / 2, 0.5),
        "hits_key": blobs[shape][0],
    }
    if granularity != "none":
        columns |= {"evidence_total": 2, "evidence_found": found, "evidence_cut": 0}
        first = bool(found) / rank
        columns["scores"] |= {"recall_at_k": found / 2, "hit_at_k": float(found > 0), "mrr": first}
        columns["scores"] |= {"ndcg_at_k": first * found / 2, "session_recall_at_k": float(found > 0)}
    if judged:
        columns |= {"answer": question.gold if right else "something else", "cost_usd": 0.0002}
        columns |= {"answer_s": chance.lognormvariate(-0.5, 0.4), "input_tokens": 500, "output_tokens": 5}
        columns["scores"]["f1"] = float(right)
    return columns


def _traced(row, right):
    """The text shows what the ids say. For a system that gives none, it shows the answer if that is right."""
    total, found = row["evidence_total"], row["evidence_found"]
    if not total and row["granularity"] != "none":
        return row
    shown = found >= total if total else right
    stages = {"words_tell": 1, "answer_shown": shown, "answer_retrieved": shown or bool(row["evidence_cut"])}
    if row["scores"].get("words_tell") == 0:
        return row
    return row | {"scores": {name: float(value) for name, value in stages.items()} | row["scores"]}


def _hit(turn_id, granularity):
    sources = {"turn": [turn_id], "session": [turn_id[:2]], "none": []}[granularity]
    gold = turn_id.startswith("D1") and bool(sources)
    hit = {"text": _turn(turn_id)["text"], "source_ids": sources, "score": 1.0, "date": "2024-01-01"}
    return hit | {"gold": gold, "cut": None, "shortened": False}


def _store_costs(db, run_id, traits, cases, calls, chance):
    with db.write() as session:
        for place, (name, trait) in enumerate(traits.items(), 1):
            for case in range(cases):
                memory = Memory(
                    namespace=f"membench-{run_id}-{place}-{case}",
                    run_id=run_id,
                    system=name,
                    case_id=f"case-{case}",
                    repeat=0,
                    status="ready",
                    removed=True,
                    remote=trait.get("remote", False),
                    write_s=place * chance.uniform(1, 2),
                    warnings=trait.get("warnings", []),
                )
                session.add(memory)
            for phase, price in (("answer", 0.0002 * place), ("judge", 0.0001)) if calls else ():
                amounts = {"input_tokens": 500 * calls, "output_tokens": 5 * calls, "cost_usd": price * calls}
                session.add(
                    UsageRow(
                        run_id=run_id,
                        system=name,
                        phase=phase,
                        model="m",
                        calls=calls,
                        saved_usd=0,
                        **amounts,
                    )
                )


def _insert(db, run_id, table, rows):
    with db.write() as session, closing(session.connection().connection.cursor()) as cursor:
        if rows:
            names = list(rows[0])
            cursor.executemany(
                f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})",
                ([_bound(row[name]) for name in names] for row in rows),
            )
        touch(session, run_id)


def _bound(value):
    return json.dumps(value) if isinstance(value, dict | list) else value
