# Does a poker hand hold a pair? The Chi paper's largest task, on hands dealt by generate.py.
name: poker
algorithm: chi
source:
  path: data/poker.csv
  target: hand
# The paper's own set-up:
# params: {labels: 3, fusion: max, select: false}
# splits: 8
