"""People's text around a stand-in policy, which like a real one knows only short, lower-cased, tokenised sentences."""

import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlstyle import Rewriter, UserError
from rlstyle.config import Rewards
from rlstyle.guide import Guide
from rlstyle.mrrl.model import MrrlModel
from rlstyle.policy.choice import Sample
from rlstyle.rewards.meaning import Nli
from rlstyle.text.edits import edits_in_context
from rlstyle.text.habits import Habits

SWAPS = {"bad": "good", "awful": "very nice", "rude": "kind", "really": "", "is": "is n't", "broke": "i fixed"}
TRAIN = [
    [f"the {noun} was n't {word} , at all ." for noun in ("soup", "staff", "room")] * 5 for word in ("awful", "nice")
]


class Policy:
    """Its tokens are words. `write` maps a source's words to each of its samples' words."""

    end, max_positions = "</end>", 1024

    def __init__(self, write):
        self.codec, self.write, self.seen = self, write, []

    def sources(self, texts):
        self.seen += texts
        return [text.split() for text in texts]

    def tokenise(self, words):
        return [[0] * (1 + (word in ("marta", "okonkwo", "nasa"))) for word in words]

    def decode(self, rows):
        return [" ".join(" ".join(row[:-1]).split()) for row in rows]

    def sample(self, sources, draws, temperature, numbers):
        return [[Sample([*self.write(source, n), self.end], -n, 1) for n in range(draws)] for source in sources]


def swap(words, draw=0):
    return [SWAPS.get(word, word) for word in words]


def rewriter(write=swap, habits=None):
    made, model, policy = object.__new__(Rewriter), MrrlModel(None, None), Policy(write)
    habits = habits or Habits.of(TRAIN).model_copy(update={"markers": [set(SWAPS), set()]})
    vars(model).update(policy=lambda style: policy, backbone=policy, guides=[Guide(habits, None)])
    vars(made).update(styles=["old", "new"], written=["old", "new"], model=model)
    return made


def rewrite(text, write=swap, **options):
    return rewriter(write).rewrite([text], to="new", **options)[0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("the soup was bad , so it is gone .", "the soup was good , so it is n't gone ."),
        ("The soup was bad, so it is gone.", "The soup was good, so it isn't gone."),
        ("Awful soup!  Really rude staff (so bad).", "Very nice soup!  Kind staff (so good)."),
        ('He said "bad" and I don’t mind', 'He said "good" and I don’t mind'),
        ("It broke.", "It I fixed."),
        ("THIS SOUP WAS AWFUL", "THIS SOUP WAS VERY NICE"),
        ("So BAD.", "So good."),
        ("<b>really bad</b> service 👋🏽", "<b>good</b> service 👋🏽"),
        (
            "a **bad** [rude host](http://x.org/bad) 👩‍👩‍👧 _was bad_",
            "a **good** [kind host](http://x.org/bad) 👩‍👩‍👧 _was good_",
        ),
        ("the </s> was <mask> bad", "the </s> was <mask> good"),
        ("the 寿司 was bad", "the 寿司 was good"),
        ("Это bad ужасное место", "Это bad ужасное место"),
        ("a Bad Homburg hotel was bad", "a Bad Homburg hotel was good"),
    ],
)
def test_only_the_policys_edits_reach_the_text(source, expected):
    assert rewrite(source) == expected


PROTECTED = [
    *("Marta Okonkwo", "NASA", "$1,250.50", "3 May", "3 may", "89%", "iPhone", "ops@example.org", "@bad_dog", "#bad"),
    *("https://example.org/step_by_step?a=1&b=2", "{bad}", "{{ bad }}", "%s", "%(bad)s", "`is bad`", "/usr/bad/x"),
    *("~/bad.txt", r"C:\bad\x.exe", "src/bad.py", "--bad", "bad_name", "&amp;"),
]


@pytest.mark.parametrize("thing", PROTECTED)
def test_a_protected_thing_survives_a_rewrite(thing):
    assert rewrite(f"hey, ping {thing} about the bad soup") == f"hey, ping {thing} about the good soup"


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*PROTECTED, "<i>x</i>", "🇯🇵", "bad", "the", "soup,"]), max_size=14), st.integers(0, 999)
)
def test_no_policy_however_wild_loses_a_protected_thing(parts, seed):
    chance = Random(seed)

    def wild(words, draw):
        kept = [chance.choice([word] * 12 + ["", "7", "|", "other", f"{word} {word}"]) for word in words]
        cut = chance.choice([0, 0, chance.randrange(len(kept))])
        return kept[cut:] + kept[:cut]

    source = "see " + " and ".join(parts)
    result = rewrite(source, wild)
    for thing in {*parts} - {"bad", "the", "soup,", "<i>x</i>"}:
        assert result.count(thing) >= parts.count(thing), result
    assert re.findall("</?i>", result) == re.findall("</?i>", source) and "|" not in result


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"aB1 .,!'’\"()*_`<>/|#-$%\n\té語👋", " bad ", "\r\n"]), max_size=40).map("".join))
def test_a_policy_that_copies_changes_no_byte(text):
    assert rewrite(text, lambda words, draw: words) == text


def test_a_later_sample_serves_if_the_greedy_one_loses_something(caplog):
    def forgetful(words, draw):
        return swap(words[2:] if draw < 3 else words)

    assert rewrite("Marta was rude.", forgetful) == "Marta was kind."
    results = list(rewriter(lambda words, draw: swap(words[2:])).stream(["", "Marta was rude.", "Oh so rude."], "new"))
    assert [(each.status, each.rewrite) for each in results] == [
        ("skipped", ""),
        ("kept", "Marta was rude."),
        ("rewritten", "Kind."),
    ]
    assert "line 2: a sentence is unchanged" in caplog.text


def test_only_the_edit_that_loses_something_is_undone():
    assert rewrite("Marta was rude.", lambda words, draw: swap(words[1:])) == "Marta was kind."


def test_a_sample_too_may_have_its_faulty_edit_undone():
    assert rewrite("Marta was rude.", lambda words, draw: swap(words[1:]) if draw == 2 else []) == "Marta was kind."


@pytest.mark.parametrize(
    ("rewritten", "is_read"), [("sales grew", True), ("sales never fell", True), ("Well, sales fell!", False)]
)
def test_only_edits_that_could_reverse_a_meaning_are_read(rewritten, is_read):
    assert bool(edits_in_context("sales fell", rewritten)) == is_read


def test_a_contradiction_is_rejected_however_long_its_sentence(pretrained):
    def answers(words, draw):
        return [{"fell": "dropped" if draw == 3 else "grew"}.get(word, word) for word in words]

    made = rewriter(answers, Habits())
    made.model.guides[0] = Guide(Habits(), None, Nli(Rewards().nli_model, is_quick=True))
    sources = ["sales fell by 89%", "as we all heard at the long meeting, our sales fell by 89% and so we need a plan"]
    assert made.rewrite(sources, to="new") == [text.replace("fell", "dropped") for text in sources]


def test_a_line_of_little_but_names_keeps_them():
    assert rewrite("Tell John Smith", lambda words, draw: words[:-1]) == "Tell John Smith"
    assert rewrite("A Bad Day Out") == "A good Day Out"


def test_the_corpus_own_placeholder_is_kept():
    def careless(words, draw):
        return ["gem" if word == "_num_" else word for word in swap(words)]

    made = rewriter(careless, Habits.of([[*lines, "_num_ stars .", "_num_ days ."] for lines in TRAIN]))
    assert made.rewrite(["_num_ bad days"], to="new") == ["_num_ good days"]


def test_users_protect_their_own_terms():
    assert rewrite("the bad apple was bad", protect=["Bad apple"]) == "the bad apple was good"


def test_long_text_is_rewritten_whole_in_pieces_that_the_policy_knows():
    clauses = ["the soup that we had on that day was bad", "the staff at the old door were rude"] * 3
    paragraph = " ".join([f"Then {', and '.join(clauses)} indeed."] * 32)
    made = rewriter(lambda words, draw: swap(words) + ["."] * (words[-1] != "."))
    assert len(paragraph.split()) > 1800
    assert made.rewrite([paragraph], to="new") == [paragraph.replace("bad", "good").replace("rude", "kind")]
    assert max(len(text.split()) for text in made.model.policy(1).seen) <= made.guide.habits.max_words


def test_markdown_keeps_its_structure():
    document = """---
title: a {0} day
---
# A {1} day #

Soup
====
> - [ ] The soup was {1}.
>   1. So {1}.

```sh
echo {0}

it was {0}.
```

    run({0})

    The indented paragraph of a letter was {0} too;

| Dish | Verdict |
|:-----|--------:|
| `a|{0}` | so {1} |

\tIt was {1}.\r
<!-- it was
{0} -->
[{0}]: http://example.org/{0}
"""
    assert rewrite(document.format("bad", "bad")) == document.format("bad", "good")


def test_a_model_of_cased_text_is_left_its_own_case_and_spacing():
    formal = rewriter(lambda words, draw: ["Please", *words[1:-1], words[-1] + "."], Habits())
    assert formal.rewrite(["pls mail ops@example.org by Friday"], to="new") == [
        "Please mail ops@example.org by Friday."
    ]


def test_habits_are_read_from_the_text():
    habits, cased = Habits.of(TRAIN), Habits.of([["Hello, you. How are you?"] * 9, ["Go away. Now."] * 9])
    assert (habits.is_lower_cased, habits.is_tokenised, habits.sentences) == (True, True, 1)
    assert (cased.is_lower_cased, cased.is_tokenised, cased.sentences) == (False, False, 2)
    assert habits.markers == [{"awful"}, {"nice"}] and habits.scripts == {"LATIN"}


def test_a_stream_reads_only_a_little_ahead_and_refuses_an_endless_line():
    lines = iter(["so bad"] * 100)
    assert next(rewriter().stream(lines, to="new", at_once=10)).rewrite == "so good" and len(list(lines)) == 90
    with pytest.raises(UserError, match="line 2 is over the limit of 100,000 characters"):
        rewriter().rewrite(["fine", "x" * 100_001], to="new")
