# Shakespeare's plays and modern renderings, line for line: Xu et al. (2012), split by Jhamtani et al. (2017).
pairs: {given: replace}
model: {rank: 64}
warmup: {steps: 750, batch_size: 48, learning_rate: 0.001}
rewards: {weights: {style: 1, content: 3, naturalness: 0.5, meaning: 1, residue: 0}}
rl: {steps: 40, sources: 32, samples: 6, temperature: 0.7, learning_rate: 0.00015, kl: 0.005, relative: true}
dev: {sentences: 400}
data:
  aligned: true
  urls:
    train.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/train.modern.nltktok]
    train.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/train.original.nltktok]
    dev.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/valid.modern.nltktok]
    dev.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/valid.original.nltktok]
    test.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/test.modern.nltktok]
    test.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/test.original.nltktok]
