from pathlib import Path

import pytest

from membench.errors import InputError
from membench.reports.compare.verify import verify
from membench.reports.data.scorecard_file import load_scorecard
from membench.reports.render import sections
from tests.support.cli import membench_here
from tests.support.engine import run_here
from tests.support.samples import opened

ROWS = """conversation_id,plan,text,question,answer
a,team,My dog is Pixel.,,
a,,,Which dog?,Pixel
a,,,Which cat?,Socks
b,Team,My dog is Rex.,,
b,,,Which dog?,Rex
c,free,My dog is Bo.,,
c,,,Which cat?,Tom
d,,My dog is Max.,,
d,,,Which dog?,Max
"""


def test_each_value_has_its_score_and_verify_recomputes_it():
    Path("data.csv").write_text(ROWS, encoding="utf-8")
    run_here("recent", benchmark="custom", data="data.csv", benchmark_options={"segment": "plan"})
    membench_here("export", "latest", "--format", "json", "--output", "card.json")
    card = load_scorecard("card.json")
    plans = card.systems[0].segments["plan"]
    counts = {value: (part.counts.correct, part.counts.selected) for value, part in plans.items()}
    assert counts == {"team": (2, 3), "free": (0, 1), "(no value)": (1, 1)}
    score = plans["team"].metrics[card.headline.metric]
    assert score.low < score.value == pytest.approx(2 / 3)
    (table,) = (table for table in sections.results(card) if "by segment" in table.title)
    assert table.rows[2][:3] == ["plan: team", "3", "2"]
    assert verify(card).ok
    card.questions[0].segments = {"plan": "free"}
    assert any("segments.plan" in line for line in verify(card).differences)


def test_a_segment_that_the_data_lacks_is_refused():
    Path("data.csv").write_text(ROWS, encoding="utf-8")
    with pytest.raises(InputError, match="field 'tier' to break results down by"):
        opened("custom", "data.csv", segment="tier")
