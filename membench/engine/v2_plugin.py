"""The released name of `python -m membench.integrations.longmemeval_v2`."""

from membench.integrations.longmemeval_v2 import main

if __name__ == "__main__":
    raise SystemExit(main())
