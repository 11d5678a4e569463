"""What a user should know about a corpus before training on it."""

from collections.abc import Callable
from statistics import fmean

from rlstyle.corpus import Corpus
from rlstyle.evaluation.style import StyleJudge
from rlstyle.text.habits import tokenised

LINES_READ = 3000  # Of each style.
HARD, TELLING = 0.7, 0.7
FORMS: dict[str, Callable[[str], bool]] = {
    "capital letters": lambda line: line != line.lower(),
    "a capital first letter": lambda line: line[0].isupper(),
    "a closing punctuation mark": lambda line: not line[-1].isalnum(),
    "punctuation joined to words": lambda line: line != tokenised(line),
}


def survey(corpus: Corpus) -> list[str]:
    """Accuracies are means over the two styles, so 50% is chance however unbalanced they are."""
    train = [lines[:: 1 + len(lines) // LINES_READ] for lines in corpus.train]
    judge, dev = StyleJudge(train), [split.texts() for split in corpus.dev]
    accuracy = fmean(judge.hits(lines, [style] * len(lines)).mean() for style, lines in enumerate(dev))
    notes = [f"their words tell the styles apart in {accuracy:.0%} of dev sentences"]
    notes[0] += ", which is little to learn from" * (accuracy < HARD)
    for form, has in FORMS.items():
        first, second = (fmean(map(has, lines)) for lines in train)
        if (1 + abs(first - second)) / 2 >= TELLING:
            shares = f"{first:.0%} of {corpus.styles[0]} and {second:.0%} of {corpus.styles[1]} lines have {form}"
            notes.append(f"form alone gives the styles away: {shares}; the model will learn that too")
    return notes
