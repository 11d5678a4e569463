"""Turn two piles of text into a small, fast model that rewrites one style as the other."""

from typing import TYPE_CHECKING

from rlstyle.errors import UserError

if TYPE_CHECKING:
    from rlstyle.rewriter import Rewriter

__all__ = ["Rewriter", "UserError"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    # PyTorch takes seconds to import, which `rlstyle --help` should not pay.
    if name == "Rewriter":
        from rlstyle.rewriter import Rewriter

        return Rewriter
    raise AttributeError(f"module 'rlstyle' has no attribute {name!r}")
