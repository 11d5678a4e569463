"""What `rlstyle ratings` prints for a reader."""

from typing import Any

import numpy as np

from rlstyle.graded.ratings import FEWEST_SHARED, MEASURES
from rlstyle.tables import Rows, show

BINS, LONGEST_BAR, GROUPS_SHOWN = 10, 40, 3


def show_summary(result: dict[str, Any]) -> None:
    items, agreement = result["items"], {when: each for when, each in result["agreement"].items() if each}
    print(f"{len(items):,} items and {len(result['workers']):,} workers, {len(result['dropped']):,} of them dropped")
    show(_histogram("score", "items", [item["score"] for item in items.values()]))
    if not agreement:
        print(f"Agreement cannot be measured with one rater: no two workers ranked the same {FEWEST_SHARED} items.")
        return
    rows = [
        [when, *(f"{each[name]:.3f}" for name in MEASURES), str(each["workers"]), str(len(each["groups"]))]
        for when, each in agreement.items()
    ]
    show([["filtering", *MEASURES, "workers", "groups"], *rows])
    groups = {name: each["spearman"] for name, each in [*agreement.values()][-1]["groups"].items()}
    if len(groups) > 1:
        show(_histogram("spearman", "groups", list(groups.values())))
        ranked = sorted(groups, key=groups.__getitem__)
        for title, names in (("agreed on most", ranked[::-1]), ("agreed on least", ranked)):
            show([[title, "spearman"], *([name, f"{groups[name]:.3f}"] for name in names[:GROUPS_SHOWN])])


def _histogram(measure: str, counted: str, values: list[float]) -> Rows:
    counts, edges = np.histogram(values, BINS)
    bars = ["█" * round(LONGEST_BAR * count / counts.max()) for count in counts]
    return [[measure, counted, ""]] + [
        [f"{edges[i]:.2f} to {edges[i + 1]:.2f}", str(counts[i]), bars[i]] for i in range(BINS)
    ]
