"""`python -m membench` is the `membench` command."""

from membench.cli.main import main

main()
