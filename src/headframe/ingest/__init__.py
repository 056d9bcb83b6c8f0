"""From files to typed Arrow batches.

`table.open_table` looks at a source and gives a `ReadSpec`. `parts.Part.batches` applies one to a share of the files,
and `convert.convert` is the one place where a value gets its meaning: for staging, `init`, `score` and `predict`.
"""
