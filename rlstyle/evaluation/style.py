"""The style judge: a linear model, unlike the TextCNN that rewards and filters."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from rlstyle.words import normalise


class StyleJudge:
    def __init__(self, train: list[list[str]]) -> None:
        features = TfidfVectorizer(preprocessor=normalise, token_pattern=r"\S+", ngram_range=(1, 2))
        self.pipeline = make_pipeline(features, LinearSVC(C=0.5, class_weight="balanced", random_state=0))
        self.pipeline.fit(train[0] + train[1], [0] * len(train[0]) + [1] * len(train[1]))

    def hits(self, texts: Sequence[str], styles: Sequence[int]) -> np.ndarray:
        """Whether each text is in the given style. An empty one is in none."""
        return (self.pipeline.predict(texts) == np.array(styles)) & np.array([bool(text) for text in texts])

    def turned(self, sources: Sequence[str], outputs: Sequence[str], margin: float) -> np.ndarray:
        """Whether each output is clearly in one style, and its source clearly in the other."""
        before, after = map(self.pipeline.decision_function, (sources, outputs))
        return (before * after < 0) & (np.minimum(abs(before), abs(after)) > margin)

    def without_style(self, texts: Sequence[str]) -> list[str]:
        """The texts less the words that would settle their style alone."""
        features, model = self.pipeline[0], self.pipeline[1]
        telling = set(features.get_feature_names_out()[np.abs(model.coef_[0]) > 1])
        return [" ".join(word for word in normalise(text).split() if word not in telling) for text in texts]
