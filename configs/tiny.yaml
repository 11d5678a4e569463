# Every stage on a very small model, with no download: for tests and for trying a cluster. Its rewrites are poor.
data: {folder: ../rlstyle/demo}
model: {backbone: tiny, rank: 8}
classifier: {steps: 100}
arae: {steps: 20}
tagger: {steps: 40}
infiller: {steps: 60, learning_rate: 0.005}
pairs: {sentences: 200, variant: extended, keep: 1}
filter: {style_threshold: 0.5, content_threshold: 0}
warmup: {steps: 40, learning_rate: 0.003}
rewards:
  weights: {asr: 0.5, mis: 0.1}
  nli_model: tiny
  language_model: null
  meaning: null
rl: {steps: 8, sources: 8, samples: 4, learning_rate: 0.001, rehearsal: 0.3}
distill: {sentences: 100, steps: 20, learning_rate: 0.003, rl_steps: 4}
autoencoder: {steps: 100, vocabulary: 600, width: 32, layers: 1}
flow: {steps: 40}
styins: {sentences: 200, pretraining: 40, steps: 2}
dev: {sentences: 20, every: 4}
evaluation: {meaning_model: null, fluency_model: null}
