# Toxic comments and crowd workers' neutral rewrites, line for line: ParaDetox (Logacheva et al. 2022, CC0).
# Give --data a folder of train, dev and test files for the styles "toxic" and "neutral".
to: neutral
data: {aligned: true}
pairs: {given: replace}
warmup: {steps: 300}
rl: {steps: 60, relative: true}
