"""The least that a job can do."""

from mrjob.job import MRJob


class CountLines(MRJob):
    def mapper(self, _, line):
        yield "lines", 1

    def reducer(self, key, counts):
        yield key, sum(counts)


if __name__ == "__main__":
    CountLines.run()
