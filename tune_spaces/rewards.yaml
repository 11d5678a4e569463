# How the rewards are weighed and learned from. Every trial starts from the same warm-up.
search:
  rewards.weights.style: {low: 0.5, high: 4, log: true}
  rewards.weights.content: {low: 0.75, high: 3, log: true}
  rewards.weights.naturalness: {low: 0.2, high: 2.5, log: true}
  rewards.weights.residue: {low: 0.2, high: 1.5, log: true}
  rewards.weights.meaning: {low: 0.2, high: 1.5, log: true}
  rl.kl: {low: 0.003, high: 0.06, log: true}
  rl.algorithm: [reinforce, ppo]
