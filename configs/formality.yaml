# Sentences that crowd workers scored from -3 (informal) to 3 (formal): Pavlick and Tetreault (2016), Lahiri (2015).
# Give --data a folder with scores.tsv, and files for the styles "formal" and "informal".
data: {scores: scores.tsv}
infiller: {steps: 120}
# The corpus's formal asides are "However," and the like, which pad a sentence.
pairs: {sentences: 1300, candidates: 3, asides: 0, openings: 0}
rewards: {meaning: same, weights: {meaning: 2}}
rl: {steps: 60}
