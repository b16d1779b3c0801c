"""One module per benchmark, with sampling and pinned downloads."""
