# bart-base through every stage and every reward, on a small model-written corpus.
data: {folder: ../rlstyle/demo}
arae: {steps: 400}
infiller: {steps: 80, epochs: 5}
pairs: {sentences: 500, keep: 0.8}
warmup: {steps: 60}
rewards:
  weights: {asr: 0.5, mis: 0.1}
rl: {steps: 16, sources: 12, samples: 6}
distill: {sentences: 250, steps: 30, rl_steps: 4}
dev: {every: 8}
