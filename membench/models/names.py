"""Tells whether the model that answered is the one that was asked for."""

import re

_ALIAS = re.compile(r"[:-]latest$|:(free|nitro|floor)$")
_VERSION = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d\d-\d{4}|\d{8}|\d{4}|0\d\d)")


def plain_name(model: str) -> str:
    """Return a model's name without its vendor prefix, routing tag, capitals or dots."""
    return _ALIAS.sub("", model.lower().rpartition("/")[2]).replace(".", "-")


def is_substitute(asked: str, served: str) -> bool:
    """Whether another model answered than the one asked for. Its own dated version does not count."""
    shorter, longer = sorted(map(plain_name, (asked, served)), key=len)
    return shorter != longer and not (longer.startswith(shorter) and _VERSION.fullmatch(longer, len(shorter)))
