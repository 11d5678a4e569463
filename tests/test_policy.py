"""The fast paths give what transformers gives. With a GPU, these tests run on it."""

import math
from collections import Counter
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import TEXTS, new_policy, random_model, shared_policy, stock_log_probs
from scipy.stats import chisquare

from rlstyle.policy import hardware, linear, seq2seq
from rlstyle.policy.attention import attention
from rlstyle.policy.backbone import Backbone, describe_backbone
from rlstyle.policy.choice import Decoding, Request
from rlstyle.policy.draft import draft
from rlstyle.policy.hardware import default_device, inference_precision
from rlstyle.policy.learner import Experience, Learner, fit
from rlstyle.policy.likelihood import Group
from rlstyle.policy.policy import Policy
from rlstyle.policy.static_sampler import StaticSampler
from rlstyle.policy.tape import Tape
from rlstyle.policy.tree_sampler import TreeSampler

FEW_TOKENS = (2, *range(40, 60))
VARIANTS = [("bart", 4, None), ("bart", 4, FEW_TOKENS), ("bart", None, FEW_TOKENS), ("mbart", 4, None)]
texts = st.lists(
    st.sampled_from([text[:length] for text in TEXTS[:8] for length in (3, 12, 30)]), min_size=1, max_size=5
)
cpu_only = pytest.mark.skipif(default_device().type != "cpu", reason="a GPU takes another path")


def groups_of(sources, samples):
    return [Group(source, [sample.tokens for sample in each]) for source, each in zip(sources, samples, strict=True)]


def drawn(samples):
    return [[(sample.tokens, sample.count) for sample in each] for each in samples]


def requests_for(policy, texts):
    sources = policy.codec.sources(texts)
    return [Request(source, policy.codec.output_limit(source), (i,)) for i, source in enumerate(sources)]


@pytest.fixture(scope="module")
def copier():
    """A policy that mostly copies, so that drafts are often right and sometimes wrong."""
    policy = new_policy(rank=None)
    examples = list(zip(policy.codec.sources(TEXTS[:12]), policy.codec.targets(TEXTS[:12]), strict=True))
    fit(policy, examples, 70, 12, 5e-3, "copying", Random(0))
    return policy


@pytest.mark.parametrize("variant", VARIANTS, ids=["lora", "restricted", "full", "mbart"])
@given(texts=texts, draws=st.integers(1, 4))
def test_sampler_learner_and_transformers_agree_in_any_batch(variant, texts, draws):
    policy = shared_policy(*variant)
    sources = policy.codec.sources(texts)
    samples = policy.sample(sources, draws)
    assert [sum(sample.count for sample in each) for each in samples] == [draws] * len(texts)
    with torch.no_grad():
        rows = iter(policy.log_probs(groups_of(sources, samples)))
        for source, each in zip(sources, samples, strict=True):
            for sample in each:
                row, expected = next(rows), stock_log_probs(policy, source, sample.tokens)
                torch.testing.assert_close(row[: len(expected)], expected, atol=2e-4, rtol=0)
                assert not row[len(expected) :].any()
                assert sample.log_prob == pytest.approx(expected.sum().item(), abs=1e-3)


def test_batch_limits_change_no_sample_or_score(monkeypatch):
    policy = shared_policy("bart", 4, FEW_TOKENS)
    sources = policy.codec.sources(TEXTS[:9])
    together = policy.sample(sources, 3)
    scores = policy.log_probs(groups_of(sources, together)).detach()
    for limit in ("SAMPLING_TOKENS", "SCORING_TOKENS"):
        monkeypatch.setattr(seq2seq, limit, {"cpu": 1, "cuda": 1})
    assert drawn(policy.sample(sources, 3)) == drawn(together)
    torch.testing.assert_close(policy.log_probs(groups_of(sources, together)), scores, atol=1e-4, rtol=0)


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_samples_follow_the_exact_distribution(temperature):
    policy = shared_policy("bart", 4, (2, 40, 41, 42))
    source = policy.codec.sources(["a"])[0]
    counts = Counter()
    for samples in policy.sample([source] * 100, 40, temperature):
        for sample in samples:
            counts[tuple(sample.tokens[:2])] += sample.count

    @torch.no_grad()
    def next_token(prefix):
        tokens = sorted({2, 40, 41, 42, *source} - policy.codec.special)
        scores = torch.stack([stock_log_probs(policy, source, [*prefix, token])[-1] for token in tokens])
        return zip(tokens, (scores / temperature).softmax(0).tolist(), strict=True)

    exact = {(a, b): p * q for a, p in next_token([]) if a != 2 for b, q in next_token([a])}
    assert counts.keys() - exact.keys() == {(2,)}
    common = [prefix for prefix in exact if exact[prefix] * 4000 >= 5]
    observed, expected = [counts[prefix] for prefix in common], [4000 * exact[prefix] for prefix in common]
    assert len(common) >= 3
    assert chisquare([*observed, 4000 - sum(observed)], [*expected, 4000 - sum(expected)]).pvalue > 0.01


@cpu_only
@pytest.mark.parametrize(("draws", "temperature"), [(1, 0.0), (5, 1.0)])
@torch.no_grad()
def test_drafting_saves_passes_and_changes_nothing(copier, draws, temperature):
    decoding = Decoding(copier.codec.prompt, copier.codec.end, draws, temperature)
    requests = requests_for(copier, TEXTS[8:16])

    def run(budget):
        sampler, passes = TreeSampler(copier.network(), requests, decoding, budget), []
        advance = sampler._advance
        sampler._advance = lambda branches: passes.append(len(branches)) or advance(branches)
        return drawn(sampler.run()), sum(passes)

    (plain, slow), (drafted, fast) = run(0), run(400)
    assert drafted == plain
    assert fast < 0.9 * slow


def test_greedy_equals_generate(copier):
    codec = copier.codec
    for source in codec.sources(TEXTS[8:16]):
        stock = copier.model.generate(
            input_ids=torch.tensor([source], device=copier.device),
            decoder_input_ids=torch.tensor([codec.prompt], device=copier.device),
            max_new_tokens=codec.output_limit(source),
            suppress_tokens=list(codec.special),
            forced_eos_token_id=None,
        )
        assert copier.greedy([source]) == [stock[0, len(codec.prompt) :].tolist()]


@cpu_only
@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_the_gpu_loop_draws_what_the_cpu_loop_draws(variant):
    policy = shared_policy(*variant)
    decoding = Decoding(policy.codec.prompt, policy.codec.end, 4, 1.0)
    static = StaticSampler(policy.network, policy.backbone.vocabulary)
    for requests in (requests_for(policy, TEXTS[:3]), requests_for(policy, TEXTS[2::-1])):
        assert drawn(static.run(requests, decoding)) == drawn(TreeSampler(policy.network(), requests, decoding).run())


@pytest.mark.parametrize("taped", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_gradient_with_merged_repeats_and_shared_prefixes_is_the_plain_one(variant, taped, monkeypatch):
    monkeypatch.setitem(seq2seq.SAMPLING_TOKENS, "cpu", 1000)  # Several batches on one tape.
    monkeypatch.setattr("rlstyle.policy.learner.MAX_GRADIENT_NORM", math.inf)
    policy = new_policy(*variant)
    learner = Learner(policy, 0.0)
    for texts in (TEXTS[:4], TEXTS[4:8]):  # On a GPU, the second batch replays the first one's graphs.
        sources = policy.codec.sources(texts)
        tape = Tape() if taped else None
        samples = policy.sample(sources, 12, temperature=0.5, tape=tape)
        assert any(sample.count > 1 for each in samples for sample in each)
        gains = [[math.sin(i + j) * (i > 0) for j in range(len(each))] for i, each in enumerate(samples)]
        experiences = list(map(Experience, sources, samples, gains, strict=True))

        terms = [
            -gain * stock_log_probs(policy, each.source, sample.tokens)
            for each in experiences
            for sample, gain in zip(each.samples, each.advantages, strict=True)
            for _ in range(sample.count)
        ]
        plain = torch.autograd.grad(torch.cat(terms).mean(), learner.parameters)
        del terms
        learner.learn(experiences, [(sources[0], [policy.codec.end])], imitation=0, tape=tape)
        for weight, expected in zip(learner.parameters, plain, strict=True):
            torch.testing.assert_close(weight.grad, expected, atol=2e-5, rtol=1e-3)


def test_sampling_follows_the_weights_and_a_snapshot_does_not():
    for rank in (4, None):
        policy = new_policy(rank=rank)
        sources = policy.codec.sources(TEXTS[:2])
        before, snapshot = drawn(policy.sample(sources, 4)), policy.snapshot()
        fit(
            policy,
            list(zip(sources, policy.codec.targets(["No.", "No."]), strict=True)),
            40,
            2,
            1e-2,
            "learning",
            Random(0),
        )
        assert drawn(policy.sample(sources, 4)) != before
        assert drawn(snapshot.sample(sources, 4)) == before


def test_adapters_share_a_backbone_that_never_changes():
    first = new_policy()
    second, frozen = Policy(first.backbone, 4), [weight.clone() for weight in first.backbone.model.parameters()]
    sources = first.codec.sources(TEXTS[:2])
    before = drawn(second.sample(sources, 4))
    fit(first, list(zip(sources, first.codec.targets(TEXTS[:2]), strict=True)), 5, 2, 1e-2, "learning", Random(0))
    assert drawn(second.sample(sources, 4)) == before
    assert all(map(torch.equal, frozen, first.backbone.model.parameters(), strict=True))
    assert second.model.lm_head.weight is first.model.lm_head.weight


def test_a_restricted_vocabulary_admits_only_the_sources_own_tokens():
    policy = shared_policy("bart", 4, (2,))
    sources = policy.codec.sources(["Okonkwo", "the soup"])
    for source, samples in zip(sources, policy.sample(sources, 200, temperature=5), strict=True):
        assert {token for sample in samples for token in sample.tokens} == set(source) - policy.codec.special


@pytest.mark.parametrize("precision", sorted({"bf16", inference_precision(default_device())} - {"fp32"}))
def test_lower_precision_stays_close(copier, precision, monkeypatch):
    monkeypatch.setattr(linear, "PACKS", hardware.cpu_has("avx512_bf16"))
    sources = copier.codec.sources(TEXTS[:12])
    groups = [Group(source, [target]) for source, target in zip(sources, copier.greedy(sources), strict=True)]
    with torch.no_grad():
        errors = (copier.snapshot(precision).log_probs(groups) - copier.log_probs(groups)).abs()
    assert 0 < errors.mean() < 0.02


@pytest.mark.skipif(inference_precision(default_device()) != "int8", reason="needs AVX2")
@pytest.mark.parametrize("floats", ["bf16", "fp32"])
@torch.no_grad()
def test_int8_products_are_close_and_independent_of_their_batch(floats, monkeypatch):
    if floats == "fp32":
        monkeypatch.setattr(hardware, "training_precision", lambda device: "fp32")
    torch.manual_seed(0)
    weight, bias, dtype = torch.randn(64, 128), torch.randn(64), hardware.activation_dtype("int8")
    x = (torch.randn(4, 128) * torch.tensor([[0], [0.1], [1], [1000]])).to(dtype)
    layer, exact = linear.QuantisedLinear(weight, bias), x.float() @ weight.T + bias
    assert ((layer(x) - exact).norm(dim=1) < 0.02 * exact.norm(dim=1)).all()
    assert torch.equal(layer(x[1:2]), layer(x)[1:2])


@pytest.mark.skipif(inference_precision(default_device()) != "int8", reason="needs AVX2")
def test_int8_sums_do_not_saturate():
    weight, x = torch.ones(32, 128) * torch.tensor([1, -1]).repeat(16)[:, None], torch.ones(16, 128)
    assert torch.allclose(linear.QuantisedLinear(weight, torch.zeros(32))(x).float(), x @ weight.T, rtol=0.02)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@given(st.integers(1, 5), st.integers(1, 40))
def test_one_step_of_attention_is_the_plain_one(dtype, rows, keys):
    torch.manual_seed(keys)
    inputs = [torch.randn(rows, 3, width, 8).to(dtype) for width in (1, keys, keys)]
    mask = torch.randn(rows, 1, 1, keys).to(dtype)
    with torch.no_grad():
        found = attention(*inputs, mask).float()
    expected = torch.nn.functional.scaled_dot_product_attention(*(each.float() for each in (*inputs, mask)))
    assert (found - expected).abs().max() < (1e-5 if dtype == torch.float32 else 0.08)


def test_a_bulk_of_sources_is_rewritten_as_each_is_alone(copier):
    texts = [text[:length] for text in TEXTS[:16] for length in (5, 14, 30)]
    assert copier.rewrite(texts) == [copier.rewrite([text])[0] for text in texts]


def test_sampler_and_learner_agree_in_bf16(monkeypatch):
    monkeypatch.setattr(linear, "PACKS", hardware.cpu_has("avx512_bf16"))
    policy = new_policy(precision="bf16")
    sources = policy.codec.sources(TEXTS[:8])
    samples = policy.sample(sources, 4)
    sampled = torch.tensor([sample.log_prob for each in samples for sample in each])
    learned = policy.log_probs(groups_of(sources, samples)).cpu()
    assert (sampled - learned.sum(1)).abs().sum() / learned.count_nonzero() < 0.02


@cpu_only
def test_processors_without_packed_weights_get_the_same_samples(monkeypatch):
    monkeypatch.setattr(linear, "PACKS", hardware.cpu_has("avx2"))
    packed = new_policy()
    sources = packed.codec.sources(TEXTS[:3])
    expected = drawn(packed.sample(sources, 4))
    monkeypatch.setattr(linear, "PACKS", False)
    assert drawn(new_policy().sample(sources, 4)) == expected


@pytest.mark.parametrize("rank", [4, None])
def test_a_saved_policy_and_its_backbone_can_move(rank, tmp_path):
    for part in random_model():
        part.save_pretrained(tmp_path / "checkpoint")
    (tmp_path / "here").mkdir()
    describe_backbone(tmp_path / "here", str(tmp_path / "checkpoint"), None, TEXTS)
    policy = Policy(Backbone.load(tmp_path / "here", "fp32"), rank)
    sources = policy.codec.sources(TEXTS[:2])
    fit(policy, list(zip(sources, policy.codec.targets(TEXTS[:2]), strict=True)), 3, 2, 1e-2, "learning", Random(0))
    policy.save(tmp_path / "here" / "policy.safetensors")
    (tmp_path / "checkpoint").rename(tmp_path / "gone")
    there = (tmp_path / "here").rename(tmp_path / "there")
    loaded = Policy.load(Backbone.load(there, "fp32"), there / "policy.safetensors")
    assert drawn(loaded.sample(sources, 4)) == drawn(policy.sample(sources, 4))


@given(st.text(st.characters(exclude_categories=["Cs"])) | st.just("a </s> <mask> <s> b"))
def test_text_survives_the_codec(text):
    codec, text = shared_policy().codec, " ".join(text.split())
    assert not {*codec.special, codec.end} & set(codec.tokenise([text])[0])
    assert codec.decode(codec.targets([text])) == [text]


def test_a_draft_resumes_the_source_after_an_edit():
    source = [10, 11, 12, 13, 11, 14]
    assert draft(source, [], 2) == [10, 11]
    assert draft(source, [10, 11, 99], 9) == [13, 11, 14]
    assert draft(source, [10, 13, 11], 9) == [14]
