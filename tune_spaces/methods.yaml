# The methods, on one corpus and by one score.
grid: true
stop_after: null
search:
  method: [mrrl, flow, styins]
