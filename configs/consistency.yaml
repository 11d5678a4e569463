# One StyIns model for sentiment, formality and politeness, and a style that it never sees, for `evaluate`.
# Give --data a folder that holds a data folder for each.
method: styins
data: {corpora: [yelp, formality, politeness], unseen: [paradetox]}
infiller: {steps: 160}
