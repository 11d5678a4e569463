"""Finds style words in context: the backbone's encoder, frozen, under a CRF that learns from the lexicon."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rlstyle.config import Tagger
from rlstyle.mrrl.crf import Crf
from rlstyle.policy.backbone import Backbone
from rlstyle.policy.network import Sources
from rlstyle.progress import track
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.words import WORD

BATCH = 64
HIDDEN_SIZE = 256


def lexicon_tags(lexicon: Lexicon, texts: Sequence[str], style: int, ratio: float) -> list[list[bool]]:
    """For each word, whether it is at least `ratio` times likelier in `style` than in the other."""
    telling = (lexicon.leaning(style) >= math.log(ratio)).tolist()
    return [[telling[word] for word in lexicon.ids(text)] for text in texts]


@torch.no_grad()
def word_states(backbone: Backbone, texts: Sequence[str]) -> list[Tensor]:
    """The encoder's state at the first token of each word."""
    codec, network, states = backbone.codec, backbone.network(), []
    for start in track(range(0, len(texts), BATCH), "encoding"):
        batch = texts[start : start + BATCH]
        sources = Sources.of(codec.sources(batch), network.device)
        encoded = network.encode(sources).cpu()
        for text, ends, first in zip(batch, codec.token_ends(batch), sources.tokens.starts, strict=True):
            tokens = [bisect_right(ends, word.start()) for word in WORD.finditer(text)]
            states.append(encoded[first + len(codec.opening) + torch.tensor(tokens)])
    return states


def train_and_tag(states: list[Tensor], labels: list[list[bool]], settings: Tagger) -> list[list[bool]]:
    emit = nn.Sequential(nn.Linear(states[0].shape[1], HIDDEN_SIZE), nn.GELU(), nn.Linear(HIDDEN_SIZE, 2))
    crf = Crf(2)
    optimizer = torch.optim.AdamW([*emit.parameters(), *crf.parameters()], settings.learning_rate)

    def read(rows: Sequence[int]) -> tuple[Tensor, Tensor]:
        emissions = emit(pad_sequence([states[row] for row in rows], batch_first=True).float())
        return emissions, torch.arange(emissions.shape[1]) < torch.tensor([[len(states[row])] for row in rows])

    for _ in track(range(settings.steps_for(len(states))), "tagger"):
        rows = torch.randint(len(states), (settings.batch_size,)).tolist()
        emissions, inside = read(rows)
        tags = pad_sequence([torch.tensor(labels[row]).long() for row in rows], batch_first=True)
        optimizer.zero_grad()
        (-crf.log_likelihood(emissions, tags, inside).mean()).backward()
        optimizer.step()

    with torch.no_grad():
        everything = range(len(states))
        tagged = [row for at in everything[::BATCH] for row in crf.decode(*read(everything[at : at + BATCH])).bool()]
    return [row[: len(words)].tolist() for row, words in zip(tagged, states, strict=True)]
