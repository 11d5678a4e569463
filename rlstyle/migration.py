"""Settings that an earlier format stored, as they are written today."""

from typing import Any

from rlstyle.config import BUILT_IN_REWARDS, Config
from rlstyle.recipes import configured

# What format 1 had no key for, and its default reward.
FORMAT_1 = {
    "rewards.language_model": None,
    "rewards.meaning": None,
    "pairs": {"swaps": 0, "asides": 0, "openings": 0, "keep": 1},
}
FORMAT_1_WEIGHTS = {"style": 1, "content": 1.5, "naturalness": 0.5, "residue": 0}


def stored_config(tree: dict[str, Any], format_: int) -> Config:
    if format_ > 1:
        return configured(tree, [])
    rewards = tree["rewards"]
    for name in rewards["custom"].keys() & set(BUILT_IN_REWARDS):  # It was the user's name before it was built in.
        for table in (rewards["custom"], rewards["weights"]):
            if name in table:
                table[f"my_{name}"] = table.pop(name)
    weights = (FORMAT_1_WEIGHTS if rewards["preset"] == "default" else {}) | rewards["weights"]
    return configured(tree, [*FORMAT_1.items(), ("rewards.weights", weights)])
