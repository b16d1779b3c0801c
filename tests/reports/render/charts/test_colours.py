from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.reports.render.charts.colours import CONTROL, PALETTE, system_colours
from membench.store.plan import SystemPlan

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "typical": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def linear(colour):
    channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)


def lab(rgb):
    xyz = TO_XYZ @ np.clip(rgb, 0, 1) / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def colours_of(*names):
    return system_colours(SystemPlan(name=name, adapter=name) for name in names)


@pytest.mark.parametrize("vision", VISIONS)
def test_every_two_colours_can_be_told_apart(vision):
    seen = [lab(np.array(VISIONS[vision]) @ linear(colour)) for colour in (*PALETTE, CONTROL)]
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 14


@pytest.mark.parametrize(("page", "least"), [("#ffffff", 2.2), ("#111319", 2.9)])
def test_every_colour_stands_out_from_the_page(page, least):
    for colour in (*PALETTE, CONTROL):
        darker, lighter = sorted(TO_XYZ[1] @ linear(each) + 0.05 for each in (colour, page))
        assert lighter / darker > least, colour


@given(st.lists(st.text(), unique=True, max_size=12))
def test_rivals_differ_while_colours_last_whatever_their_order(names):
    colours = colours_of(*names)
    assert len(set(colours.values())) == min(len(names), len(PALETTE))
    assert colours == colours_of(*reversed(names))


def test_the_usual_systems_keep_their_colour_from_run_to_run():
    usual = ["bm25", "hybrid", "dense", "mem0", "zep", "letta", "graphiti", "reme"]
    assert colours_of(*usual) == {name: colours_of(name)[name] for name in usual}
    assert colours_of("zep [r1234567]")["zep [r1234567]"] == colours_of("zep")["zep"]
