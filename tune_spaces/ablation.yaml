# Table 4 of the MRRL paper. Its rows M0, M1.x, M2.x and M3.x are 13 of these 15.
grid: true
stop_after: null
settings: {pairs.tutor: null}  # The paper infills.
search:
  warm-up:
    none: {warmup.steps: 0}
    original pairs: {pairs.variant: original}
    extended pairs: {pairs.variant: extended}
  then:
    nothing: {rl.steps: 0, distill.steps: 0}
    R1: {rewards.preset: r1, distill.steps: 0}
    R2: {rewards.preset: r2, distill.steps: 0}
    R1 and stage 3: {rewards.preset: r1, distill.steps: 300}
    R2 and stage 3: {rewards.preset: r2, distill.steps: 300}
