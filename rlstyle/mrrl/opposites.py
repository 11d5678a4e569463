"""Candidate rewrites between opposite styles, from a language model that is shown a few examples.

It knows what an infiller cannot: the antonym of the very word, and how to negate a verb.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.files import write_json
from rlstyle.job import Job
from rlstyle.mrrl.pairs import CANDIDATES, Pair, in_chunks
from rlstyle.mrrl.tutor import Tutor
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.stages import Stage, Summary
from rlstyle.text.habits import Habits, tokenised

INSTRUCTION = "Each sentence is rewritten to say the exact opposite, changing as few words as possible."
EXAMPLES = [  # Model-written.
    ("The room was noisy and the bed was too hard.", "The room was quiet and the bed was soft."),
    ("I didn't like the book and will never read it again.", "I liked the book and will definitely read it again."),
    ("Long lines, rude people, high prices!", "Short lines, polite people, low prices!"),
    ("He ignored our questions and left a mess.", "He answered our questions and left no mess."),
    ("I would not recommend them to my friends.", "I would highly recommend them to my friends."),
    ("Unfortunately, the parcel arrived late and broken.", "Fortunately, the parcel arrived on time and intact."),
]
FORCES = (1, 2)  # Of the lexicon's push. The second is for sentences whose first rewrite stays in their style.
CLEAR = 0.95  # A sentence whose style the classifier doubts seldom has an opposite.
DRAWN = 3  # Times the sentences that are wanted, since the doubtful ones are passed over.


def make_opposites(job: Job, name: str) -> Stage:
    if job.says_the_same:
        raise UserError("pairs.tutor writes opposites, but these styles say the same; set pairs.tutor=null")
    inputs = [job.stages.done["classifier"], name, job.outside.get("pairs.tutor files"), job.config.pairs.sentences]
    return job.stages.run("tutor", inputs, partial(_write, job=job, name=name), together=True)


def few_shot_prompt(examples: Sequence[Pair], old: str, new: str) -> tuple[str, str]:
    """What goes before a sentence in the style `old`, and what goes after it."""
    lead, cue = f"\n\n{old.capitalize()}:", f"\n{new.capitalize()}:"
    return INSTRUCTION + "".join(f"{lead} {x}{cue} {y}" for x, y in examples) + lead, cue


def _write(folder: Path, job: Job, name: str) -> Summary:
    folders = [job.stages.done[stage].folder for stage in ("lexicon", "classifier")]
    lexicon, classifier, tutor = Lexicon.load(folders[0]), StyleClassifier(*folders), Tutor(job.catalogue.locate(name))
    habits, styles, count = Habits.of(job.corpus.train), job.corpus.styles, job.config.pairs.sentences

    def as_in_corpus(text: str) -> str:
        text = tokenised(text) if habits.is_tokenised else text
        return text.lower() if habits.is_lower_cased else text

    def candidates(target: int) -> list[tuple[str, list[str]]]:
        turned = [sorted(pair, key=lambda text: classifier.of_texts([text], target)[0]) for pair in EXAMPLES]
        examples = [(as_in_corpus(x), as_in_corpus(y)) for x, y in turned]
        prompt, cue = few_shot_prompt(examples, styles[1 - target], styles[target])
        drawn, pushes = job.sentences(1 - target, DRAWN * count), tutor.pushes(lexicon, target)
        is_doubtful = [chance < CLEAR for chance in classifier.of_texts(drawn, 1 - target)]
        texts = [drawn[row] for row in sorted(range(len(drawn)), key=is_doubtful.__getitem__)[:count]]

        def write(rows: Sequence[int]) -> list[tuple[str, list[str]]]:
            rewrites: dict[str, list[str]] = {texts[row]: [] for row in rows}
            waiting = list(rewrites)
            for force in FORCES:
                if waiting:
                    answers = tutor.answer(prompt, waiting, cue, force * pushes)
                    for text, answer in zip(waiting, answers, strict=True):
                        rewrites[text].append(answer)
                    chances = classifier.of_texts(answers, target)
                    waiting = [text for text, chance in zip(waiting, chances, strict=True) if chance < 0.5]
            return list(rewrites.items())

        return in_chunks(write, len(texts), f"asking the tutor ({styles[target]})")

    write_json(folder / CANDIDATES, [candidates(target) for target in (0, 1)], None)
    return {}
