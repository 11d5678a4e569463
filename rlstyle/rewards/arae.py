"""The adversarial similarity reward: the cosine of two sentences' codes, from an encoder trained to ignore style."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rlstyle.config import Fit
from rlstyle.progress import track
from rlstyle.rewards.lexicon import PAD, Lexicon, balanced_batch, padded
from rlstyle.rewards.panel import Rollouts

WEIGHTS = "arae.safetensors"
SIZE, NOISE_SIZE = 128, 32
CODE_NOISE = 0.05
CRITIC_STEPS, GRADIENT_PENALTY, CRITIC_WEIGHT = 5, 0.1, 0.01


class Encoder(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding, self.lstm = embedding, nn.LSTM(SIZE, SIZE, batch_first=True)

    def forward(self, ids: Tensor) -> Tensor:
        # The mean state, because the last one takes many epochs to remember how the sentence began.
        return F.normalize((self.lstm(self.embedding(ids))[0] * (ids != PAD)[:, :, None]).sum(1))


class Decoders(nn.Module):
    """One LSTM for each style, so that the code need not carry it."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding, self.output = embedding, nn.Linear(SIZE, embedding.num_embeddings)
        self.lstms = nn.ModuleList(nn.LSTM(2 * SIZE, SIZE, batch_first=True) for _ in range(2))

    def forward(self, ids: Tensor, codes: Tensor) -> Tensor:
        """The reconstruction loss of a batch whose first half is in style 0."""
        previous = self.embedding(F.pad(ids, (1, -1)))
        inputs = torch.cat([previous, (codes * SIZE**0.5)[:, None].expand_as(previous)], 2)
        states = torch.cat([lstm(half)[0] for lstm, half in zip(self.lstms, inputs.chunk(2), strict=True)])
        return F.cross_entropy(self.output(states[ids != PAD]), ids[ids != PAD])


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, SIZE), nn.ReLU(), nn.Linear(SIZE, SIZE), nn.ReLU(), nn.Linear(SIZE, outputs))


def critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    between = torch.lerp(real, fake, torch.rand(len(real), 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return critic(fake).mean() - critic(real).mean() + GRADIENT_PENALTY * (slope.norm(dim=1) - 1).square().mean()


def train_arae(folder: Path, lexicon: Lexicon, train: list[list[str]], settings: Fit) -> dict[str, float]:
    rows = [[lexicon.ids(line) for line in lines] for lines in train]
    encoder, decoders = Encoder(lexicon.embedding(SIZE)), Decoders(lexicon.embedding(SIZE))
    adversary, generator, critic = _perceptron(SIZE, 2), _perceptron(NOISE_SIZE, SIZE), _perceptron(SIZE, 1)
    autoencoder = nn.ModuleList([encoder, decoders])
    optimizers = {
        part: torch.optim.Adam(part.parameters(), settings.learning_rate, betas=(0.5, 0.999), fused=True)
        for part in (autoencoder, adversary, generator, critic)
    }

    def descend(part: nn.Module, loss: Tensor) -> None:
        optimizers[part].zero_grad()
        loss.backward(inputs=list(part.parameters()))
        nn.utils.clip_grad_norm_(part.parameters(), 1.0)
        optimizers[part].step()

    def invent(count: int) -> Tensor:
        return F.normalize(generator(torch.randn(count, NOISE_SIZE)))

    for _ in track(range(settings.steps_for(sum(map(len, rows)))), "ARAE"):
        ids, styles = balanced_batch(rows, settings.batch_size)
        codes = encoder(ids)
        descend(adversary, F.cross_entropy(adversary(codes.detach()), styles))
        for _ in range(CRITIC_STEPS):
            descend(critic, critic_loss(critic, codes.detach(), invent(len(ids)).detach()))
        descend(generator, -critic(invent(len(ids))).mean())
        reconstruction = decoders(ids, codes + CODE_NOISE * torch.randn_like(codes))
        style_entropy = torch.distributions.Categorical(logits=adversary(codes)).entropy().mean()
        descend(autoencoder, reconstruction - style_entropy + CRITIC_WEIGHT * critic(codes).mean())
    save_file(encoder.state_dict(), folder / WEIGHTS)
    return _audit(encoder, rows)


@torch.no_grad()
def _audit(encoder: Encoder, rows: list[list[list[int]]]) -> dict[str, float]:
    """How well a fresh probe still reads style from the codes, and how alike unrelated sentences are."""
    from sklearn.linear_model import LogisticRegression

    ids, styles = balanced_batch(rows, 2000)
    codes = encoder(ids)
    probe = LogisticRegression().fit(codes[::2].numpy(), styles[::2].numpy())
    return {
        "probe_accuracy": probe.score(codes[1::2].numpy(), styles[1::2].numpy()),
        "unrelated_cosine": (codes * codes.roll(1, 0)).sum(1).mean().item(),
    }


class AdversarialSimilarity:
    def __init__(self, lexicon_folder: Path, folder: Path) -> None:
        self.lexicon = Lexicon.load(lexicon_folder)
        self.encoder = Encoder(nn.Embedding(len(self.lexicon), SIZE))
        self.encoder.load_state_dict(load_file(folder / WEIGHTS))

    @torch.no_grad()
    def __call__(self, rollouts: Rollouts) -> list[float]:
        old, new = (padded([self.lexicon.ids(t) for t in texts]) for texts in (rollouts.sources, rollouts.outputs))
        return (self.encoder(old) * self.encoder(new)).sum(1).tolist()
