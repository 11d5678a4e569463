"""The stages that make pseudo-pairs: tag, mask, infill and swap, or else ask a tutor; then filter."""

from functools import partial
from pathlib import Path
from statistics import fmean

from rlstyle.files import read_json, write_json
from rlstyle.job import Job, Scorers
from rlstyle.mrrl.asides import Asides
from rlstyle.mrrl.masking import choose_masks, openings, pieces
from rlstyle.mrrl.opposites import make_opposites
from rlstyle.mrrl.pairs import CANDIDATES, select_pairs, write_candidates
from rlstyle.mrrl.swaps import Swapper, recasing
from rlstyle.mrrl.tagger import lexicon_tags, train_and_tag, word_states
from rlstyle.rewards.lexicon import Lexicon
from rlstyle.rewards.textcnn import StyleClassifier
from rlstyle.scorers import make_infillers
from rlstyle.stages import Stage, Summary

PAIRS = "pairs.json"  # For each target, a list of source and rewrite.


def make_pseudo_pairs(job: Job, scorers: Scorers) -> Stage:
    settings = job.config.pairs
    written = make_opposites(job, settings.tutor) if settings.tutor else _make_infills(job)
    inputs = [written, scorers.inputs, job.filter_inputs(), settings.keep, settings.weights]
    return job.stages.run("pairs", inputs, partial(_select, job=job, written=written), together=True)


def _make_infills(job: Job) -> Stage:
    config, run, infillers = job.config, job.stages.run, make_infillers(job)
    inputs = [job.stages.done["lexicon"], config.tagger, config.pairs.sentences, config.model.precision]
    tags = run("tagger", inputs, partial(_tag, job=job))
    settings = config.pairs.model_dump(exclude={"keep", "weights", "tutor"})
    inputs = [tags, infillers, job.stages.done["classifier"], job.says_the_same, settings]
    return run("infills", inputs, partial(_infill, job=job, tags=tags), together=True)


def _tag(folder: Path, job: Job) -> Summary:
    lexicon, settings = Lexicon.load(job.stages.done["lexicon"].folder), job.config.tagger
    texts = [job.sentences(style, job.config.pairs.sentences) for style in (0, 1)]
    labels = [row for style in (0, 1) for row in lexicon_tags(lexicon, texts[style], style, settings.lexicon_ratio)]
    tags = train_and_tag(word_states(job.backbone, texts[0] + texts[1]), labels, settings)
    write_json(folder / "tags.json", [(texts[0], tags[: len(texts[0])]), (texts[1], tags[len(texts[0]) :])], None)
    return {"share_tagged": fmean(tag for row in tags for tag in row)}


def _infill(folder: Path, job: Job, tags: Stage) -> Summary:
    settings, done = job.config.pairs, job.stages.done
    classifier = StyleClassifier(done["lexicon"].folder, done["classifier"].folder)
    lexicon = Lexicon.load(done["lexicon"].folder)
    infillers = [policy.snapshot() for policy in job.load_policies(done["infillers"])]

    def fill(masked: dict[str, set[int]], style: int, draws: int) -> dict[str, list[str]]:
        sources = job.backbone.codec.masked_sources([pieces(text, mask) for text, mask in masked.items()])
        seed, title = job.stages.seed_for(f"infills {1 - style}"), f"infilling ({job.corpus.styles[style]})"
        return dict(zip(masked, write_candidates(infillers[style], sources, draws, seed, title), strict=True))

    def telling_opening(text: str, style: int) -> set[int]:
        leanings = lexicon.leaning(style)[lexicon.ids(text)]
        return set(max(openings(text, lexicon), key=lambda places: float(leanings[places].sum()), default=[]))

    def candidates(style: int, texts: list[str], tagged: list[list[bool]]) -> list[tuple[str, list[str]]]:
        masks = choose_masks(
            [classifier.lexicon.ids(text) for text in texts],
            tagged,
            lambda rows: classifier.probabilities(rows, style).tolist(),
            settings.entropy_threshold,
            settings.mask_rate,
        )
        masked = {text: mask for text, mask in zip(texts, masks, strict=True) if mask}
        swap, filled = Swapper(lexicon, 1 - style, job.stages.random), fill(masked, 1 - style, settings.candidates)
        rows = {x: filled[x] + swap(x, masked[x], settings.swaps) if x in masked else [] for x in texts}
        if job.says_the_same:
            frames = {x: mask for x in texts if job.reopens and (mask := telling_opening(x, style))}
            reopened = fill(frames, 1 - style, settings.openings)
            borrow = Asides(lexicon, job.corpus.train[1 - style], 1 - style, job.stages.random)
            for x, ys in rows.items():
                for version in filter(None, [x, *reopened.get(x, [])]):
                    ys += [version, *borrow(version, settings.asides, x)]
        if job.corpus.scores:  # Only the grader reads case.
            recase = recasing(job.corpus.train, 1 - style)
            rows = {x: [recase(x), *map(recase, ys[::2]), *ys[1::2]] for x, ys in rows.items()}
        refills = fill(masked, style, 1) if settings.variant == "extended" else {}
        twins = [(refill, rows[x]) for x, own in refills.items() for refill in own if refill != x]
        return [(x, ys) for x, ys in [*rows.items(), *twins] if ys]

    by_style = [candidates(style, *rows) for style, rows in enumerate(read_json(tags.folder / "tags.json"))]
    write_json(folder / CANDIDATES, by_style[::-1], None)
    return {}


def _select(folder: Path, job: Job, written: Stage) -> Summary:
    """By weights of their own, so that a change to those of reinforcement learning leaves the warm-up as it is."""
    candidates = read_json(written.folder / CANDIDATES)
    config = job.config
    ranking = config.rewards.by_default().model_copy(update={"weights": config.pairs.weights})
    pairs = [select_pairs(job.panel, candidates[t], t, config.filter, ranking, config.pairs.keep) for t in (0, 1)]
    write_json(folder / PAIRS, pairs, None)
    return {"offered": sum(map(len, candidates)), "kept": sum(map(len, pairs))}
