"""Reading without a run."""

import pyarrow as pa

from headframe.ingest import scoring
from headframe.ingest.account import Account
from headframe.ingest.carried import read_carrying
from headframe.ingest.formats.reader import Layout
from headframe.ingest.spec import ColumnSpec, ReadSpec
from headframe.ingest.values import ValueFormat
from headframe.schemas.source import Source


def trained_on(columns, **values):
    return ReadSpec(Source(path="old"), Layout(""), ValueFormat(**values), columns)


def conform(data, columns, **values):
    """Any table in memory, as a model of these staged columns would get it."""
    spec = trained_on([ColumnSpec(each.name, "feature", each.kind, each.source_type) for each in columns], **values)
    return scoring.conform(scoring.as_table(data).combine_chunks().to_batches()[0], spec, spec.outputs)


def carried(table, trained):
    """The rows as scoring would write them, and the account."""
    batches = []

    def read(parts):
        account = Account()
        batches[:] = [batch.came for part in parts for batch in part.batches(account)]
        return account

    account = read_carrying(table, trained, read)
    return pa.Table.from_batches(batches), account
