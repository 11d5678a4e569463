# Yelp review sentences, negative and positive, without pairs.
# Text: Shen et al. (2017, Apache-2.0) and Li et al. (2018, CC BY-SA 4.0). References: Li et al.; Luo et al. (2019, MIT).
pairs: {tutor: HuggingFaceTB/SmolLM2-360M, sentences: 2000, keep: 0.85}
filter: {style_threshold: 0.75}
warmup: {steps: 240}
rewards: {preset: strict}
rl: {steps: 80, sources: 56, samples: 6, learning_rate: 0.0003, kl: 0.008, relative: true, rehearsal: 0.35}
dev: {every: 40}
data:
  urls:
    train.negative:
      - https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.dev.0
      - https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.test.0
    dev.negative: [https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/yelp/sentiment.dev.0]
    test.negative: [https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/yelp/sentiment.test.0]
    test.negative.ref0: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference0.0]
    test.negative.ref1: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference1.0]
    test.negative.ref2: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference2.0]
    test.negative.ref3: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference3.0]
    train.positive:
      - https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.dev.1
      - https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.test.1
    dev.positive: [https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/yelp/sentiment.dev.1]
    test.positive: [https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/yelp/sentiment.test.1]
    test.positive.ref0: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference0.1]
    test.positive.ref1: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference1.1]
    test.positive.ref2: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference2.1]
    test.positive.ref3: [https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference3.1]
