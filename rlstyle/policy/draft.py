"""Guess how a rewrite goes on. Rewrites are mostly copies, so the guess is the source."""

LOOK_BACK = 3


def draft(source: list[int], written: list[int], length: int) -> list[int]:
    """Up to `length` tokens that may follow `written`, if each new token so far replaced one of `source`."""
    if length <= 0:
        return []
    for new in range(min(LOOK_BACK, len(written))):
        anchor = len(written) - 1 - new
        places = [place for place, token in enumerate(source) if token == written[anchor]]
        if places:
            before = written[anchor - 1 : anchor]
            place = min(places, key=lambda place: (source[place - 1 : place] != before, abs(place - anchor)))
            return source[place + new + 1 :][:length]
    return source[len(written) :][:length]
