"""What an algorithm is written against: a run, its staged data, a model, and the charts that describe one."""
