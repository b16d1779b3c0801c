"""Times building, saving and verifying a scorecard: python -m tests.perf.bench_scorecard [ROWS ...]"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from membench.store.database import Database
from tests.support.runs import store_run

# The peak is read from Linux, where this script is run.
_MEASURED = """
import gc, json, resource, sys, time
from membench.cli.main import app
gc.set_threshold(50_000)  # As the command does.
started = time.perf_counter()
app(sys.argv[1:], standalone_mode=False)
used = resource.getrusage(resource.RUSAGE_SELF)
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.perf_counter() - started, used.ru_utime + used.ru_stime, peak / 1024]))
"""


def measure(home, *arguments):
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments), "-q"]
    done = subprocess.run(command, env=os.environ | {"MEMBENCH_HOME": home}, capture_output=True, check=True)
    return "{:.2f} s, {:.2f} s CPU, {:.0f} MB".format(*json.loads(done.stdout.splitlines()[-1]))


def main():
    for rows in map(int, sys.argv[1:] or ["3080", "100000"]):
        with tempfile.TemporaryDirectory() as home:
            systems = 2 if rows < 10_000 else 10
            db = Database(Path(home) / "membench.db")
            run = store_run(db, {f"s{n}": 0.6 for n in range(systems)}, questions=rows // systems)
            db.close()
            path = Path(home) / "scorecard.json"
            print(f"{rows:,} rows: export {measure(home, 'export', run.id, '-o', path)}", end="; ")
            print(f"{path.stat().st_size / 1e6:.1f} MB file; verify {measure(home, 'verify', path)}")


if __name__ == "__main__":
    main()
