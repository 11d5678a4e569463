"""A finished run's rewards, for choosing among candidate rewrites."""

from pathlib import Path

from rlstyle.errors import UserError
from rlstyle.rewards.catalogue import Catalogue
from rlstyle.rewards.panel import Panel, Rollouts, combine
from rlstyle.run import Run
from rlstyle.stages import Stage


class Reranker:
    def __init__(self, run: Run) -> None:
        manifest, config = run.manifest(), run.config()
        if not run.stages.names():
            raise UserError(f"reranking needs the rewards in {run.stages}, which is gone")
        stages = {n: Stage(n, run.stages / s["folder"], s, s["seconds"]) for n, s in manifest["stages"].items()}
        catalogue = Catalogue(config, stages, manifest["styles"], Path.cwd())
        self.settings, self.panel = config.rewards if config.method == "mrrl" else config.rewards.by_default(), Panel()
        if not self.settings.for_ranking:
            raise UserError("this run has only custom or round-trip rewards, and neither can rerank")
        for name in self.settings.for_ranking:
            self.panel.add(name, catalogue.loader(name))

    def __call__(self, rollouts: Rollouts) -> list[float]:
        return combine(self.panel.score(self.settings.for_ranking, rollouts), self.settings)
