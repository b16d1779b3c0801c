"""Shares the tests among xdist's workers by file, the longest first, so that all end at about one time."""

from xdist.scheduler import LoadFileScheduling

# Or every worker would start a browser and a dashboard, and import every vendor's SDK.
_KEPT_TOGETHER = ("tests/browser/", "tests/adapters/vendors/")
_LONGEST = (*_KEPT_TOGETHER, "tests/jobs/", "tests/test_docs.py", "tests/engine/", "tests/adapters/")


def _group_of(nodeid):
    return next(filter(nodeid.startswith, _KEPT_TOGETHER), nodeid.partition("::")[0])


def longest_first(tests):
    """Each group keeps its own order. Those with no slow test come last, and fill the gaps."""
    slow = {_group_of(test.nodeid) for test in tests if test.get_closest_marker("slow")}

    def rank(test):
        group = _group_of(test.nodeid)
        return group not in slow, [not group.startswith(start) for start in _LONGEST]

    return sorted(tests, key=rank)


class ByFileOrFolder(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return _group_of(nodeid)
