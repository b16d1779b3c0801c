"""The script that starts a system's process. It uses only old syntax, so that it can refuse an old Python."""

import importlib.util
import os
import signal
import sys

_OLDEST_PYTHON = (3, 11)
_WRONG_PYTHON = 86  # An exit status, which `process.py` explains.


def _end_with_parent(lifeline: int) -> None:
    """Leave a guard that kills this process group once the parent's end of `lifeline` closes.

    A thread could not: native code may hold the interpreter's lock for ever. The guard is a grandchild,
    so that an adapter which waits for its own children does not wait for it.
    """
    child = os.fork()
    if child == 0:
        if os.fork() == 0:
            os.closerange(0, 3)
            os.read(lifeline, 1)
            os.killpg(0, signal.SIGKILL)
        os._exit(0)
    os.waitpid(child, 0)
    os.close(lifeline)


def _import_membench(folder: str) -> None:
    """Import membench from its folder alone, since the parent folder holds the engine's site-packages."""
    spec = importlib.util.spec_from_file_location("membench", os.path.join(folder, "__init__.py"))  # noqa: PTH118
    assert spec
    assert spec.loader
    sys.modules["membench"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


if __name__ == "__main__":
    if sys.version_info < _OLDEST_PYTHON:
        sys.exit(_WRONG_PYTHON)
    if not sys.flags.safe_path:
        del sys.path[0]
    if len(sys.argv) > 2:
        _end_with_parent(int(sys.argv.pop()))
    _import_membench(sys.argv.pop())
    from membench.adapters.hosting.child.server import main

    main()
