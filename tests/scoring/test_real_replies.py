"""Judge replies that SmolLM2-1.7B-Instruct wrote about the demo. Their verdicts are model-labelled."""

import json
from pathlib import Path

import pytest

from membench.scoring.verdicts import parse_verdict

LINES = Path(__file__).with_name("smollm2_replies.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("row", [json.loads(line) for line in LINES])
def test_a_real_reply_gives_the_verdict_that_it_states(row):
    if row["verdict"]:
        assert parse_verdict(row["reply"], row["prediction"]) == (row["verdict"] == "YES")
    else:
        with pytest.raises(ValueError, match="does not end with"):
            parse_verdict(row["reply"], row["prediction"])
