"""Jobs as mrjob's manual teaches them: a line in, JSON pairs out, a combiner, and the stock Hadoop runner."""
