import pytest


class ScriptedJudge:
    """Replies with `decide(fields)`, and remembers which prompts it was asked."""

    def __init__(self, decide=lambda fields: 1):
        self.decide, self.prompts = decide, []

    def verdict(self, prompt, **fields):
        return bool(self.score(prompt, "binary", **fields))

    def score(self, prompt, scale, **fields):
        self.prompts.append(prompt)
        return self.decide(fields)


@pytest.fixture
def judge():
    return ScriptedJudge()
