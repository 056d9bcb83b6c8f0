# Which columns tell a pair from nothing? E-Bat keeps the five ranks and drops the five suits.
name: pairs
algorithm: ebat
source:
  path: data/poker.csv
  target: hand
splits: 4 # each selects on its own rows, and they vote
