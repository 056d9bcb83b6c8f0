# Which customers leave? A few short rules, on a table that generate.py makes up.
name: churn
algorithm: chi
source:
  path: data/churn.csv
  target: churned
params: {max_rules: 6}
