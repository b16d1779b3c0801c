"""How often the paired test calls one of two equal systems ahead: python -m tests.perf.bench_false_leads

`docs/method.md` quotes it.
"""

import numpy as np

from membench.scoring.statistics import ALPHA, difference_mean
from tests.support.races import draw
from tests.support.scorecards import LOCOMO_SIZES

TRIALS = 50_000
SHAPES = {
    "Ten of one size": (150,) * 10,
    "LoCoMo's ten": LOCOMO_SIZES,
    "Ten, from 10 to 190 questions": tuple(range(10, 200, 20)),
    "Ten, from 10 to 640": (10, 10, 20, 20, 40, 40, 80, 160, 320, 640),
    "Nine of 20, and one of 800": (20,) * 9 + (800,),
}

if __name__ == "__main__":
    for shape, sizes in SHAPES.items():
        rng, cluster = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
        called = 0
        for _ in range(TRIALS):
            one, other = draw(rng, (0.7, 0.7), sizes)
            called += difference_mean(1.0 * one - other, cluster).p < ALPHA
        print(f"{shape}: {called / TRIALS:.1%}")
