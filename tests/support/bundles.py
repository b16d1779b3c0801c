"""Opens bundles for editing by hand, and moves a test to a second home."""

import gzip
import hashlib
import io
import json

from membench.reports.bundle.importing import import_bundle
from membench.store.runs import get_run


def lines_of(bundle):
    """Its records as `[kind, fields]`, without the end."""
    return [[*json.loads(line).popitem()] for line in gzip.decompress(bundle).splitlines()[:-1]]


def sealed(lines):
    """A bundle of these records, with the checksum that fits them."""
    text = "".join(json.dumps({kind: fields}) + "\n" for kind, fields in lines).encode()
    end = json.dumps({"end": {"sha256": hashlib.sha256(text).hexdigest()}})
    return gzip.compress(text + end.encode() + b"\n", 1)


def first(lines, kind):
    return next(fields for each, fields in lines if each == kind)


def imported(db, bundle):
    return get_run(db, import_bundle(db, io.BytesIO(bundle), "run.membench").run_id)


def move_home(monkeypatch, folder):
    monkeypatch.setenv("MEMBENCH_HOME", str(folder))
