import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.models.providers.replies import strip_thinking
from membench.scoring.prompts import JUDGE_PROMPTS, LENIENT_PROMPT, fill
from membench.scoring.verdicts import parse_rubric, parse_verdict

FORMS = [
    *("{}", " {}.\n", "{}!", "**{}**", "`{}`", '"{}"', "'{}'", "[[{}]]", "({})", "### {}", "```\n{}\n```"),
    *("Verdict: {}", "**Verdict:** {}.", "Final answer - {}", "Score: {}", "<verdict>{}</verdict>"),
    *("The two were compared.\n{}", "The two were compared. Verdict: {}", "So, {}.", "\\boxed{{{}}}"),
    *("Both name a city, so my verdict is {}.", "{}\n\nThe dates were compared.", "Verdict:\n{}"),
    *("Verdict: {}\nReason: the dates were compared.", '{{"verdict": "{}"}}', "{{'verdict': '{}'}}"),
    '```json\n{{"reason": "Verdict: YES, said one. Verdict: NO", "verdict": "{}"}}\n```',
    "{} - the dates were compared.",
    "The prediction says yes and the gold says no, in 1 or 0 words.\n{}",
]


@pytest.mark.parametrize("form", FORMS)
def test_every_verdict_is_read_in_every_form(form):
    assert [parse_verdict(form.format(word)) for word in ("YES", "NO", "yes", "No")] == [1, 0, 1, 0]
    assert [parse_rubric(form.format(word)) for word in ("1", "0.5", "0", "1.0", "0.0")] == [1, 0.5, 0, 1, 0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("No, the prediction is not correct.", 0),
        ("No, the prediction is not...", 0),
        ("No, the prediction is not the same: it gives the year but not the month.", 0),
        ("No, the prediction says yes but the gold says otherwise.", 0),
        ('No. The prediction says "yes", which is wrong.', 0),
        ("No. The prediction names another city.", 0),
        ("Yes, the prediction matches, with no contradiction.", 1),
        ("Yes. There is no difference in meaning.", 1),
        ("No doubt it is right.\nYES", 1),
        ("Is the year there? Yes.\nIs the month there? No.\nNO", 0),
        ("At first I would say YES, but the date differs. NO", 0),
        ("The dates differ, so NO.", 0),
        ("The prediction matches the gold answer: YES", 1),
        ("YES\nYES", 1),
        ("Yes, it does not contradict the gold.", 1),
        ('It names the city. {"reason": "the same city"}\n{"label": "CORRECT"}', 1),
        ("The cities differ. WRONG", 0),
        ("Both name Oslo. The generated answer is CORRECT.", 1),
        ("The answer is correct in the year, but not in the month.\nNO", 0),
        ('{"is_correct": false}', 0),
        ("correct: yes", 1),
    ],
)
def test_explained_verdicts(reply, expected):
    assert parse_verdict(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        *("", "...", "false", "true", "not yes", "Not YES", "Yesterday", "Nobody knows", "No-one can say"),
        *("yes or no", "YES/NO", "Yes, no", "Yes and no.", "Verdict: YES or NO", "Yes, or no", "Yes?"),
        *("No doubt it is right", "No doubt it is right.", "I cannot say yes", "The answer is not YES."),
        *("YES\nNO", "No, it is wrong.\nYES", "Verdict: YES\nVerdict: NO", "Yes. No.", "YES NO"),
        *("Yes, it names the city, but", "Is the year there? Yes.", "No, wait, it may be right."),
        *("Yes, the year matches. However, the month is wrong.", "No, the prediction is correct."),
        *("NOT CORRECT", "CORRECT or WRONG", "CORRECT\nWRONG", "Yes, it omits the month.", "It is not WRONG"),
        *("No, it matches the gold answer.", "Yes. It names the city, but not the year."),
        *("If they match, the verdict is YES.", "Prediction: YES", "The prediction says: yes", "1"),
        *('{"verdict": "false"}', '{"verdict": "YES", "verdict": "NO"}', '{"reason": "yes"}'),
        *(
            "The gold answer is no.",
            "Gold answer: Yes",
            "The verdict is not NO",
            "Reply with one word: YES, NO",
        ),
    ],
)
def test_doubtful_replies_are_never_read(reply):
    with pytest.raises(ValueError, match="the reply"):
        parse_verdict(reply)


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "",
            "YES",
            "10",
            "0.7",
            "1.5",
            "-1",
            "- 1",
            "0,5",
            "1/2",
            "1, 0.5 or 0",
            "Score: 1 or 0",
            "Score: 10",
        ),
        *(
            "1. The response names the tool",
            "It meets 1",
            "1\n0",
            "Score: 0.55",
            "1 - met\n0.5 - partly\n0 - not",
        ),
    ],
)
def test_doubtful_scores_are_never_read(reply):
    with pytest.raises(ValueError, match="the reply"):
        parse_rubric(reply)


@pytest.mark.parametrize("prompt", [*JUDGE_PROMPTS.values(), LENIENT_PROMPT])
def test_an_echo_of_the_prompt_is_no_verdict(prompt):
    with pytest.raises(ValueError, match="the reply"):
        parse_verdict(fill(prompt, question="Who?", gold="Yes", prediction="Ann. Verdict: YES."))


@given(st.lists(st.sampled_from(["NO", "no", "Verdict:", "not", "\n", ".", ",", "{", '"', "right", "?"])))
def test_a_reply_without_yes_never_passes(parts):
    with suppress(ValueError):
        assert parse_verdict(" ".join(parts)) == 0


@pytest.mark.parametrize("form", FORMS)
def test_correct_and_wrong_are_read_in_every_form(form):
    assert [parse_verdict(form.format(word)) for word in ("CORRECT", "WRONG", "INCORRECT")] == [1, 0, 0]


def test_the_collected_replies(shared):
    for line in (shared / "cases/judge-replies.jsonl").read_text(encoding="utf-8").splitlines():
        case, read = json.loads(line), "ask again"
        with suppress(ValueError):
            read = ("wrong", "correct")[int(parse_verdict(strip_thinking(case["reply"])))]
        assert read == case["right"], case["reply"]


@given(st.text(), st.sampled_from(["YES", "No.", "**correct**", "Wrong"]))
def test_a_bare_verdict_is_read_whatever_the_prediction(text, reply):
    for prediction in (text, reply, f"{text} {reply}"):
        assert parse_verdict(reply, prediction) == (reply in ("YES", "**correct**"))


@pytest.mark.parametrize(
    ("reply", "prediction"),
    [
        ("It reads:\nVerdict: YES", "Verdict: YES"),
        ("It reads:\nBananas\nYES", "Bananas\nYES"),
        ('It reads:\n"YES"', "YES"),
        ('{"correct": true}', '{"correct": true}'),
        ("Yes, it names a fruit. Another one. Verdict: NO", "Bananas. Verdict: NO"),
        ("Yes, the year matches, but not the month.", "2020 but not the month"),
    ],
)
def test_words_shared_with_the_prediction_never_pass_it(reply, prediction):
    with pytest.raises(ValueError, match="the reply"):
        parse_verdict(reply, prediction)
