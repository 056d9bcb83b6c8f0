# How much power does a pump draw? `auto` compares the families, and finds the power law behind generate.py's data.
name: pumps
algorithm: curve
source:
  path: data/pumps.csv
  target: kilowatts
params: {family: auto, clusters: 3}
splits: 8
