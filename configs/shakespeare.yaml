# Shakespeare's plays and modern renderings, line for line: Xu et al. (2012), split by Jhamtani et al. (2017).
pairs: {given: replace}
warmup: {steps: 600, learning_rate: 0.001}
rl: {steps: 40, relative: true}
data:
  aligned: true
  urls:
    train.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/train.modern.nltktok]
    train.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/train.original.nltktok]
    dev.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/valid.modern.nltktok]
    dev.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/valid.original.nltktok]
    test.modern: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/test.modern.nltktok]
    test.original: [https://raw.githubusercontent.com/harsh19/Shakespearizing-Modern-English/e2669eadf12b59573847ac725ce6ce685eff528d/data/test.original.nltktok]
