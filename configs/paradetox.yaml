# Toxic comments and crowd workers' neutral rewrites, line for line: ParaDetox (Logacheva et al. 2022, CC0).
# Give --data a folder of train, dev and test files for the styles "toxic" and "neutral".
to: neutral
data: {aligned: true}
pairs: {given: replace}
warmup: {steps: 300}
rewards: {weights: {content: 1, naturalness: 4, meaning: 1.5}}
# One reference makes a noisy reward, so the steps are small and the batches large.
rl: {steps: 75, sources: 32, samples: 6, learning_rate: 0.00015, kl: 0.02, relative: true}
dev: {sentences: 300}
