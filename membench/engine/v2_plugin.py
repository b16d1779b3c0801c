"""The command that runs LongMemEval-V2's harness with membench's adapters."""

from membench.integrations.longmemeval_v2 import main

if __name__ == "__main__":
    raise SystemExit(main())
