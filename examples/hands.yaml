# Name the poker hand, from nothing to a royal flush: a round of the cascade for each.
name: hands
algorithm: cpbpnn
source:
  path: data/hands.csv
  target: hand
# The paper's own networks:
# params: {network: paper, share_hidden: false, voters: 15}
