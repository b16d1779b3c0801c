"""Small model-written files in each benchmark's upstream layout. Every person in them is fictional."""

import csv
import json
from pathlib import Path

from membench.benchmarks.beam.cases import ABILITIES
from membench.benchmarks.convomem.loader import CATEGORIES
from membench.benchmarks.protocol import DataRequest
from membench.benchmarks.registry import get_benchmark, open_request
from membench.settings import load_settings


def opened(benchmark, data=None, variant=None, **options):
    request = DataRequest(load_settings().home, data and str(data), variant, options)
    return open_request(get_benchmark(benchmark), request)


def cases_of(dataset):
    return [dataset.case(case) for case in dict.fromkeys(ref.case for ref in dataset.questions)]


def turns_of(case):
    return {turn["id"]: turn for session in case.sessions for turn in session["turns"]}


def write_json(path, value):
    """A list goes to a `.jsonl` file one element to a line."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jsonl":
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in value)
    else:
        text = json.dumps(value, ensure_ascii=False, indent=1)
    path.write_text(text, encoding="utf-8", newline="\n")
    return path


def locomo_record():
    return {
        "sample_id": "conv-1",
        "conversation": {
            "speaker_a": "Zoë",
            "speaker_b": "Sam",
            "session_1_date_time": "1:56 pm on 18 May, 2023",
            "session_1": [
                {"speaker": "Zoë", "dia_id": "D1:1", "text": "My café seats 24 people."},
                {"speaker": "Sam", "dia_id": "D1:2", "text": "I adopted a greyhound."},
            ],
            "session_2_date_time": "9:05 am on 2 June, 2023",
            "session_2": [{"speaker": "Sam", "dia_id": "D2:1", "text": "The greyhound is called Pixel."}],
        },
        "qa": [
            {"question": "How many does the café seat?", "answer": 24, "evidence": ["D1:1"], "category": 4},
            {
                "question": "What is Pixel?",
                "answer": "A greyhound",
                "evidence": ["D1:2", "D2:1"],
                "category": 1,
            },
        ],
    }


def longmemeval_record(question_id="q1", question_type="single-session-user", marked="user"):
    """The sessions are out of order, and the last one is dated after the question."""

    def chat(user, assistant, marked=None):
        pairs = (("user", user), ("assistant", assistant))
        return [{"role": r, "content": c} | ({"has_answer": True} if r == marked else {}) for r, c in pairs]

    return {
        "question_id": question_id,
        "question_type": question_type,
        "question": "How many people does my café seat?",
        "answer": 24,
        "question_date": "2023/05/30 (Tue) 23:40",
        "answer_session_ids": ["answer_cafe"],
        "haystack_session_ids": ["answer_cafe", "garden", "later"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/04/14 (Fri) 10:00", "2023/06/15 (Thu) 08:00"],
        "haystack_sessions": [
            chat("My café seats 24 people.", "Then 24 chairs will do.", marked),
            chat("When do I prune roses?", "In late winter."),
            chat("Suggest a film.", "Try a western."),
        ],
    }


def beam_batch(number, date, first_id, *exchanges):
    turns = [
        [
            {"role": "user", "id": first_id + 2 * at, "content": f"{user} ->-> {number},{at + 1}"},
            {"role": "assistant", "id": first_id + 2 * at + 1, "content": assistant},
        ]
        for at, (user, assistant) in enumerate(exchanges)
    ]
    turns[0][0]["time_anchor"] = date
    return {"batch_number": number, "time_anchor": None, "turns": turns}


def beam_chat():
    return [
        beam_batch(
            1, "March-15-2024", 0, ("My café budget is 400 euros.", "Noted."), ("I chose oak.", "Good.")
        ),
        beam_batch(2, "April-02-2024", 4, ("My café budget is now 650 euros.", "Updated.")),
    ]


def beam_probes():
    budget = {
        "question": "What is my café budget?",
        "rubric": ["650 euros", "budget"],
        "source_chat_ids": [4],
    }
    return {ability: [budget | {"answer": "650 euros"}] for ability in ABILITIES} | {
        "abstention": [
            {"question": "Who is my landlord?", "ideal_response": "Unknown.", "rubric": ["Declines"]}
        ],
        "event_ordering": [
            {
                "question": "In what order did I raise the budget and the oak?",
                "answer": "Budget, oak, new budget",
                "rubric": ["first budget", "oak choice", "raised sum"],
                "source_chat_ids": [[0], [2, 4]],
            }
        ],
        "knowledge_update": [
            budget | {"answer": "650 euros", "source_chat_ids": {"original_info": [0], "updated_info": [4]}}
        ],
    }


def write_beam_case(folder, chat=None, probes=None):
    write_json(Path(folder, "chat.json"), chat or beam_chat())
    write_json(Path(folder, "probing_questions", "probing_questions.json"), probes or beam_probes())
    return Path(folder)


def write_beam_10m(folder):
    plans = [{f"plan-{number}": [batch]} for number, batch in enumerate(beam_chat(), 1)]
    return write_beam_case(Path(folder, "chats", "10M", "1"), plans).parent


def v2_trajectory(name, page, domain="web"):
    state = {
        "state_index": 0,
        "step": 0,
        "url": f"http://shop.test/{name}",
        "action": "click('12')",
        "thought": "Open the page.",
        "accessibility_tree": page,
        "screenshot": f"screenshots/{name}/0.png",
    }
    return {
        "id": name,
        "domain": domain,
        "goal": f"Inspect {name}.",
        "outcome": "success",
        "start_url": "http://shop.test",
        "states": [state],
    }


V2_TRAJECTORIES = [
    v2_trajectory("cart", "button 'Checkout'\nbutton 'Empty cart'"),
    v2_trajectory("orders", "tab 'Open'\ntab 'Shipped'"),
    v2_trajectory("tickets", "note 'Filters reset after saving a café ticket'", "enterprise"),
]
# Id, domain, type, evaluation function, question and gold: one for each of the six functions.
V2_QUESTIONS = [
    (
        "set",
        "web",
        "static-environment",
        "norm_phrase_set_match|separators=,",
        "Cart buttons?",
        "Checkout, Empty cart",
    ),
    (
        "order",
        "web",
        "procedure",
        "norm_phrase_set_match_ordered|separators=;",
        "Orders tabs?",
        "Open;Shipped",
    ),
    ("choice", "web", "dynamic-environment", "mc_choice_match", "First tab? A. Shipped B. Open", "B"),
    (
        "choices",
        "web",
        "static-environment",
        "mc_choice_set_match",
        "Tabs? A. Open B. Lost C. Shipped",
        "A,C",
    ),
    (
        "premise",
        "enterprise",
        "procedure-abs",
        "llm_abstention_checker",
        "Where is undo?",
        "There is no undo",
    ),
    (
        "gotcha",
        "enterprise",
        "errors-gotchas",
        "llm_gotchas_checker",
        "Why no filters?",
        "Saving resets them",
    ),
]


def write_v2(folder):
    fields = ("id", "domain", "question_type", "eval_function", "question", "answer")
    questions = [
        dict(zip(fields, row, strict=True)) | {"environment": "shop", "image": None} for row in V2_QUESTIONS
    ]
    small = {q["id"]: ["cart", "orders"] if q["domain"] == "web" else ["tickets"] for q in questions}
    write_json(Path(folder, "questions.jsonl"), questions)
    write_json(Path(folder, "trajectories.jsonl"), V2_TRAJECTORIES)
    write_json(Path(folder, "haystacks", "lme_v2_small.json"), small)
    write_json(
        Path(folder, "haystacks", "lme_v2_medium.json"), small | {"set": ["cart", "orders", "tickets"]}
    )
    return Path(folder)


def perltqa_character():
    return {
        "profile": {"Protagonist": "Zoë", "Age": 41},
        "profile_description": "Zoë runs a café.",
        "social_relationship": {"1_0": {"Supporting Characters": "Sam", "Relationship": "brother"}},
        "events": {
            "1_0_0": {"content": "Zoë sailed to Mull with Sam.", "Creation Time": "May 12, 2022"},
            "1_0_1": {"content": "Zoë learnt to weld.", "Creation Time": "summer 2019"},
        },
        "dialogues": {
            "1_0_0#1": {
                "events": "1_0_0",
                "contents": {"2022-05-13 10:00": ["Sam: What did we catch?", "Zoë: Three mackerel."]},
            }
        },
    }


def write_perltqa(folder, memories=None):
    def asked(question, answer, reference):
        return {"Question": question, "Answer": answer, "Reference Memory": reference, "Memory Anchors": []}

    sections = {
        "profile": [asked("What is Zoë's age?", 41, "Age")],
        "social_relationship": [{"1_0": [asked("Who is her brother?", "Sam", "['1_0']")]}],
        "events": [
            {"1_0_0": [asked("Where has she sailed?", "Mull", "['1_0_0']")]},
            {"1_9_9": [asked("What did she paint?", "A gate", "['1_9_9']")]},
        ],
        "dialogues": [{"1_0_0#1": [asked("What did they catch?", "Three mackerel", "['1_0_0#1']")]}],
    }
    write_json(Path(folder, "perltmem_en_v2.json"), memories or {"Zoë": perltqa_character()})
    write_json(Path(folder, "perltqa_en_v2.json"), [{"Zoë": sections}])
    return Path(folder)


def write_personamem(folder, size="32k", **change):
    """`change` replaces cells of the first question."""
    persona = ("system", "Current user persona: a baker who likes the outdoors.")
    first = [persona, ("user", "User: I love rowing."), ("assistant", "Assistant: Enjoy the river.")]
    second = [persona, ("user", "User: I gave up rowing for climbing."), ("assistant", "Assistant: Noted.")]
    messages = [{"role": role, "content": text} for role, text in first + second]
    write_json(Path(folder) / f"shared_contexts_{size}.jsonl", [{"talk": messages}])
    replies = ["chess, as you're indoorsy", "rowing", "climbing, as you gave up rowing", "golf"]
    rows = [
        {
            "question_id": f"q{end}",
            "question_type": "suggest_new_ideas",
            "user_question_or_message": "What should I do this weekend?",
            "correct_answer": right,
            "all_options": str([f"({a}) OPTION: {text}." for a, text in zip("abcd", replies, strict=True)]),
            "shared_context_id": "talk",
            "end_index_in_shared_context": end,
        }
        for end, right in ((3, "(b)"), (6, "(c)"))
    ]
    with (Path(folder) / f"questions_{size}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], (rows[0] | change).values(), rows[1].values()])
    return Path(folder)


def lifebench_record():
    days = {
        "2025-03-01": {"sms1": "The dentist will see you on Friday."},
        "2025-03-02": {
            "sms12": "Your dentist visit has moved to Monday.",
            "agent_chat4_0": "I ran before breakfast again.",
            "agent_chat4_1": "That makes five mornings in a row.",
        },
    }
    conversation = {"speaker_a": "Runner", "speaker_b": "Assistant"}
    for number, (day, records) in enumerate(days.items(), 1):
        conversation[f"session_{number}_date_time"] = day
        conversation[f"session_{number}"] = [
            {"speaker": "Runner", "dia_id": f"{day}_{name}", "text": text} for name, text in records.items()
        ]
    questions = [
        ("Which day was the dentist first booked for?", "Friday", ["sms1", "photo9"], "0"),
        ("When do I usually run?", "Before breakfast", ["agent_chat4"], "2"),
        ("When is the dentist visit? A: Friday. B: Monday.", "B", [{"type": "sms", "id": 12}], "3"),
        ("What did the visit cost?", "Unable to answer", [], "4"),
    ]
    qa = [dict(zip(("question", "answer", "evidence", "category"), row, strict=True)) for row in questions]
    return {"sample_id": "runner", "conversation": conversation, "qa": qa}


def convomem_record():
    fact = {"speaker": "User", "text": "I painted the shed green."}
    evidence = {"messages": [fact, {"speaker": "Assistant", "text": "Nice."}], "containsEvidence": True}
    filler = {"messages": [{"speaker": "User", "text": "The bus was late."}], "containsEvidence": False}
    item = {
        "question": "What colour is my shed?",
        "answer": "Green",
        "message_evidences": [fact],
        "conversations": [evidence],
        "category": "Personal Life",
    }
    return {"evidenceItems": [item], "conversations": [filler, evidence], "contextSize": 2}


def write_convomem(folder):
    for name in CATEGORIES:
        write_json(Path(folder) / f"{name}_evidence/1_evidence/batched_000.json", [convomem_record()])
    return Path(folder)
