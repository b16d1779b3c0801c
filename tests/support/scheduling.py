"""Shares the tests among xdist's workers by file, but keeps together folders with a costly start."""

from xdist.scheduler import LoadFileScheduling

# Or every worker would start a browser and a dashboard, and import every vendor's SDK.
_KEPT_TOGETHER = ("tests/browser/", "tests/adapters/vendors/")
# Each of its tests takes long, and on one worker they would hold up the end.
_SPREAD_OUT = "tests/jobs/test_stops.py::test_no_stop"


class ByFileOrFolder(LoadFileScheduling):
    def _split_scope(self, nodeid):
        if nodeid.startswith(_SPREAD_OUT):
            return nodeid
        return next(filter(nodeid.startswith, _KEPT_TOGETHER), None) or super()._split_scope(nodeid)
