# bart-base through every stage and every reward, on a small model-written corpus.
data: {folder: ../rlstyle/demo}
arae: {steps: 400}
infiller: {steps: 100, epochs: 5}
pairs: {sentences: 700}
warmup: {steps: 70}
rewards:
  weights: {asr: 0.5, mis: 0.1}
rl: {steps: 24, sources: 12, samples: 6}
distill: {sentences: 500, steps: 50, rl_steps: 6}
dev: {every: 12}
