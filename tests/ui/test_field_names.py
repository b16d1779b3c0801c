import pytest

from membench.ui.field_names import in_page_words


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "--sweep-k takes the values other than --k.",
            "“Further values of k” takes the values other than “k”.",
        ),
        ("It is free (--price m=0,0), or (--budget none).", "It is free, or (“Remove the cap”)."),
        (
            "Name it with --column role=side, or --column role= if",
            "Name it with “Role column” set to side, or “Role column” set to (the logs have none) if",
        ),
        ("Use --column person=NAME.", "Use “Person column”."),
        ("As in --role help desk=assistant.", "As in “The assistant is called” set to help desk."),
        ("Run `membench fetch --data x`.", "Run “membench fetch --data x”."),
        ("Finish it: `membench resume 1a`.", "Finish it: use Resume on the Runs page."),
        ("It is gone. `membench runs --all` lists them.", "It is gone. The Runs page lists them."),
        ("Run `uv sync`, or raise `--limit`.", "Run “uv sync”, or raise “Limit”."),
        (
            "No. This looks like data for custom: try --benchmark custom, without --variant or --option.",
            "No. This looks like “Your own data”, so choose that under Data.",
        ),
        ("The file a--data has --limits.", "The file a--data has --limits."),
    ],
)
def test_a_flag_is_named_by_its_field(message, shown):
    assert in_page_words(message) == shown
