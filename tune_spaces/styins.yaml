# StyIns. Every trial shares the pairs. LOF's two keys move only the dev measures that are named after it.
settings: {method: styins}
search:
  styins.reconstruction: {low: 0.25, high: 4, log: true}
  styins.cycle: {low: 0.1, high: 4, log: true}
  styins.adversarial: {low: 0.25, high: 8, log: true}
  styins.instances: [4, 10, 32]
  lof.neighbours: [3, 5, 7]
  lof.threshold: {low: 1.1, high: 2.5}
