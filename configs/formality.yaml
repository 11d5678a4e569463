# Sentences that crowd workers scored from -3 (informal) to 3 (formal): Pavlick and Tetreault (2016), Lahiri (2015).
# Give --data a folder with scores.tsv, and files for the styles "formal" and "informal".
data: {scores: scores.tsv}
infiller: {steps: 120}
# The corpus's formal asides are "However," and the like, which pad a sentence.
# Its formal words are mostly nouns, so few may be masked, and meaning must weigh more.
pairs: {sentences: 1300, candidates: 3, asides: 0, openings: 0, mask_rate: 0.2, weights: {meaning: 3, residue: 0}}
warmup: {steps: 160}
# With less weight on style, the policies learn to copy. With more, they pad.
rewards: {meaning: same, weights: {style: 3, content: 1, meaning: 3}}
rl: {steps: 20, relative: true, kl: 0.04}
