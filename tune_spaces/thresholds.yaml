# What is masked, and which pseudo-pairs pass the filter. The warm-up shows their effect, so halving starts there.
stop_after: 1
settings: {pairs.tutor: null}  # A tutor masks nothing.
search:
  filter.style_threshold: {low: 0.7, high: 0.98}  # σ_s
  filter.content_threshold: {low: 0.2, high: 0.6}  # σ_c
  # Lists, so that trials share their infills.
  pairs.entropy_threshold: [0.7, 0.9, 0.97]
  pairs.mask_rate: [0.3, 0.5, 0.7]  # α
