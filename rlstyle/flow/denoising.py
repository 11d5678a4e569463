"""Training the autoencoder, on text without labels."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor

from rlstyle import team
from rlstyle.flow.autoencoder import by_length
from rlstyle.flow.bag import fit_bag
from rlstyle.flow.network import BAG_WIDTHS, WEIGHTS, Network
from rlstyle.flow.noise import Noise
from rlstyle.flow.pieces import MAX_TOKENS, START, train_pieces
from rlstyle.job import Job
from rlstyle.logbook import Log
from rlstyle.policy.hardware import default_device, supported, training_precision
from rlstyle.policy.learner import descend, schedule
from rlstyle.progress import track
from rlstyle.stages import Summary
from rlstyle.storage import place_at

OWN_SHARE = 1 / 3  # The styles' own text is repeated until it is about this much of the whole.
VECTOR_NOISE = 0.15
DRAWN_RIVALS = 768  # The softmax covers the batch's tokens, and a sample of the rest.
ANALYSED_TEXTS, BAGS_AT_ONCE = 30_000, 10_000
SAVE_EVERY, LOG_EVERY = 500, 20


def train_autoencoder(folder: Path, job: Job) -> Summary:
    settings, own, unlabelled = job.config.autoencoder, job.corpus.texts(), job.corpus.unlabelled
    texts = own + unlabelled
    pieces = train_pieces(folder, texts, settings.vocabulary)
    bag = fit_bag(folder, job.stages.random.sample(own, min(len(own), ANALYSED_TEXTS)), BAG_WIDTHS * settings.width)
    bags = torch.cat([bag(texts[at : at + BAGS_AT_ONCE]).half() for at in range(0, len(texts), BAGS_AT_ONCE)])
    repeats = max(1, round(OWN_SHARE / (1 - OWN_SHARE) * len(unlabelled) / len(own)))
    numbers = np.concatenate([np.tile(np.arange(len(own)), repeats - 1), np.arange(len(texts))])
    rows = pieces.encode(own) * (repeats - 1) + pieces.encode(texts)
    letters = ["" if token <= START else piece for token, piece in enumerate(pieces.spellings())]
    spellings = CountVectorizer(analyzer="char", ngram_range=(1, 3), lowercase=False).fit_transform(letters)
    noise = Noise.of(np.concatenate(rows), spellings, np.array(pieces.pauses(), dtype=int))
    model = Network(len(pieces), pieces.pauses(), settings.width, settings.layers).to(device := default_device())
    precision = supported(job.config.model.precision or training_precision(device))
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0, fused=True)

    state = job.stages.load_checkpoint(folder) or {"step": 0, "losses": []}
    if state["step"]:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    steps, seed = settings.steps_for(len(rows)), job.stages.seed_for("denoising")
    lessons = _lessons(rows, noise, settings.noise, settings.batch_size, seed)
    usual_tokens = settings.batch_size * sum(map(len, rows)) / len(rows)
    remaining = track(range(state["step"] + 1, steps + 1), "autoencoder", state["step"])
    for step, (indices, batch) in zip(remaining, islice(lessons, state["step"], None), strict=False):
        torch.manual_seed(seed + step * team.size() + team.rank())  # So a resumed run needs no random state.
        optimizer.param_groups[0]["lr"] = settings.learning_rate * schedule(step - 1, steps)
        mine = list(team.share(range(len(batch)))) or [0]
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"):
            summed = _loss(model, bags[numbers[indices[mine]]].float().to(device), batch[mine].to(device))
        loss = descend(optimizer, summed / usual_tokens)
        if step % LOG_EVERY == 0:
            state["losses"].append({"step": step, "loss": team.total(loss)[0] * usual_tokens / batch[..., 0].numel()})
        if step % SAVE_EVERY == 0:
            state |= {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            job.stages.save_checkpoint(folder, state)
    save_file(model.state_dict(), folder / WEIGHTS)
    Log("autoencoder", state["losses"]).write(place_at(folder))
    return {"pieces": len(pieces), "steps": steps}


def _lessons(
    rows: list[list[int]], noise: Noise, rate: float, batch_size: int, seed: int
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Endless batches [B, T, 3], as `Noise.corrupt` makes them, each after its rows' indices."""
    for epoch in count():
        chance = np.random.default_rng([seed, epoch])
        order = chance.permutation(len(rows))
        table = noise.corrupt(np.concatenate([rows[index] for index in order]), rate, chance)
        starts = np.flatnonzero(table[:, 0] == START)
        lengths = np.diff(starts, append=len(table)).clip(max=MAX_TOKENS)
        batches = list(by_length(lengths.tolist(), lambda _: batch_size))
        for length, indices in (batches[index] for index in chance.permutation(len(batches))):
            yield order[indices], torch.from_numpy(table[starts[indices, None] + np.arange(length)])


def _loss(model: Network, bags: Tensor, batch: Tensor) -> Tensor:
    """Summed over the batch's places. The bags are those of the clean text."""
    shown, own, following = batch.permute(2, 0, 1).contiguous()
    bags, orders = (part + VECTOR_NOISE * torch.randn_like(part) for part in (bags, model(shown)))
    states = model.states(bags, orders, shown.shape[1]).flatten(0, 1)

    sure = torch.cat([model.pauses, shown.flatten(), own.flatten()]).unique()
    drawn = torch.randperm(len(model.table), device=sure.device)[:DRAWN_RIVALS]
    drawn = drawn[~torch.isin(drawn, sure)]
    weight, bias = model.output(torch.cat([sure, drawn]))
    stands_for = max(1, len(model.table) / DRAWN_RIVALS)
    bias = bias + np.log(stands_for) * (torch.arange(len(bias), device=bias.device) >= len(sure))
    loss = F.cross_entropy(F.linear(states, weight, bias), torch.searchsorted(sure, own.flatten()), reduction="sum")
    missing = (following.reshape(-1, 1) == model.pauses).byte().argmax(1)
    return loss + F.cross_entropy(model.following(states), missing, reduction="sum")
