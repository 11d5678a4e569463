# The flow method. Every trial shares the autoencoder, and those with the same β and depth share the flow.
settings: {method: flow}
stop_after: null
search:
  edit.alpha: [null, 0.0003, 0.001, 0.003]  # null searches it for each sentence.
  edit.steps: [3, 10, 100, 1000]
  flow.beta: [0.1, 1, 10]
  flow.depth: [0, 1, 2]
