import pytest


def assert_contains(whole, part, path=""):
    """`whole` may have more fields and warnings than `part`, but nothing of `part` differs."""
    if isinstance(part, dict):
        for name in part:
            assert_contains(whole[name], part[name], f"{path}.{name}")
    elif path == ".warnings":
        assert set(part) <= set(whole)
    elif isinstance(part, list):
        for one, other in zip(whole, part, strict=True):
            assert_contains(one, other, path)
    else:
        assert whole == (pytest.approx(part) if isinstance(part, float) else part), path
