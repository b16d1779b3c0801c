"""What --until-settled saves and risks, by seeded simulation: python -m tests.perf.bench_stopping

`docs/method.md` quotes it. Waves do not overlap, so no work is in flight when a run stops.
"""

from tests.support.races import SHAPES, SINGLES, simulate

TRIALS = 2000
GAPS = [(0.8, 0.5), (0.65, 0.35), (0.7, 0.5), (0.6, 0.4), (0.75, 0.65), (0.55, 0.45)]

if __name__ == "__main__":
    for shape, sizes in SHAPES.items():
        for accuracies in GAPS:
            found = simulate(accuracies, sizes, TRIALS)
            print(
                f"{shape}, {accuracies}: a median of {found.median:g} conversations, "
                f"called in {found.right_winners:.1%}, by a full run in {found.full_run:.1%}"
            )
        for systems in (2, 4):
            found = simulate((0.7,) * systems, sizes, 2 * TRIALS // systems)
            print(
                f"{shape}, {systems} equal: a winner in {found.winners:.1%}, "
                f"some system left early in {found.anyone_left:.1%}"
            )
    print("2 equal, a margin of 15 points: a median of", simulate((0.7, 0.7), SINGLES, TRIALS, 0.15).median)
