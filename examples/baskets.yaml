# What sells together, in 50,000 synthetic baskets: a basket a line, with spaces between the items.
name: baskets
algorithm: apriori
source:
  path: data/baskets.dat
params:
  min_support: 0.002
  min_confidence: 0.6
  max_consequent: 1
evaluate:
  holdout: 0.2 # reports how the rules hold on baskets that were not mined
