"""Reading each storage format into Arrow batches, against its library alone."""

import time
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, agree

ROWS = 200_000
KINDS = ["orc", "orc-9999", "avro", "delta", "iceberg", "deflate", "snappy", "lz4"]


def reading(bench: Bench) -> None:
    """The least CPU time of three readings in one process, so without imports. Text is parsed too."""
    rows, results = bench.scaled(ROWS), []
    for kind in KINDS:
        path = bench.data / f"formats-{rows}-{kind}"
        if not path.exists():
            _write(path, kind, rows)
        ours, alone = (bench.call(kind, timed, reader, kind, path) for reader in ("headframe", "library"))
        agree("rows", rows, ours.answer["rows"], alone.answer["rows"])
        results.append([kind, ours.seconds, alone.seconds, round(ours.peak_mb), round(alone.peak_mb)])
    bench.table(f"{rows:,} rows", ["", "Headframe, CPU s", "library, CPU s", "Headframe, MB", "library, MB"], results)


def timed(reader: str, kind: str, path: str) -> dict[str, Any]:
    read, times = partial(_headframe, path) if reader == "headframe" else partial(_library, kind, Path(path)), []
    for _ in range(3):
        started = time.process_time()
        rows = read()
        times.append(time.process_time() - started)
    return {"seconds": min(times), "rows": rows}


def _headframe(path: str) -> int:
    from headframe.ingest.account import Account
    from headframe.ingest.files import find_files
    from headframe.ingest.table import open_table
    from headframe.schemas.source import Source

    table = open_table(find_files(path), Source(path=path))
    parts = table.parts(table.spec, carried=table.spec.names)
    return sum(len(batch.came) for part in parts for batch in part.batches(Account()))


def _library(kind: str, path: Path) -> int:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.orc

    if kind == "orc":
        return sum(map(len, pyarrow.orc.ORCFile(path).iter_batches()))
    if kind == "orc-9999":
        import pyorc

        with path.open("rb") as file:
            return sum(1 for _ in pyorc.Reader(file))
    if kind == "avro":
        import fastavro

        with path.open("rb") as file:
            return sum(1 for _ in fastavro.reader(file))
    if kind == "delta":
        from deltalake import DeltaTable

        return sum(map(len, DeltaTable(path).to_pyarrow_dataset().to_batches()))
    if kind == "iceberg":
        from pyiceberg.table import StaticTable

        table = StaticTable.from_metadata(str(max(path.glob("metadata/*.metadata.json"))))
        return sum(map(len, table.scan().to_arrow_batch_reader()))
    import cramjam

    data, plain, start = path.read_bytes(), [], 0
    while start < len(data) and kind != "deflate":
        size, stop = int.from_bytes(data[start : start + 4]), start + 8 + int.from_bytes(data[start + 4 : start + 8])
        unpack = (
            cramjam.snappy.decompress_raw
            if kind == "snappy"
            else partial(cramjam.lz4.decompress_block, output_len=size)
        )
        plain.append(unpack(data[start + 8 : stop]))
        start = stop
    return len(pyarrow.csv.read_csv(pa.BufferReader(b"".join(plain) or zlib.decompress(data))))


def _write(path: Path, kind: str, rows: int) -> None:
    """Ten measures, five counts, four words and a timestamp."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.orc
    from deltalake import write_deltalake

    from tests.ingest.formats.reading import hadoop_blocks, write_avro, write_iceberg

    random = np.random.default_rng(0)
    times = np.datetime64("9999-01-01" if kind == "orc-9999" else "2027-01-01", "us") + np.arange(rows) * 1000
    table = pa.table(
        {f"measure_{index}": random.normal(size=rows).round(4) for index in range(10)}
        | {f"count_{index}": random.integers(1_000, size=rows) for index in range(5)}
        | {f"word_{index}": random.choice(["north", "south", "east", "west"], rows) for index in range(4)}
        | {"time": times}
    )
    if kind.startswith("orc"):
        pyarrow.orc.write_table(table, path, compression="zlib")
    elif kind == "avro":
        types = {"measure": "double", "count": "long", "word": "string"}
        types["time"] = {"type": "long", "logicalType": "timestamp-micros"}
        fields = {name: ["null", types[name.partition("_")[0]]] for name in table.schema.names}
        write_avro(path, fields, (row for each in table.to_batches(10_000) for row in each.to_pylist()), codec="snappy")
    elif kind in ("delta", "iceberg"):
        (write_deltalake if kind == "delta" else write_iceberg)(path, table)
    else:
        pyarrow.csv.write_csv(table, text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(quoting_style="none"))
        data = text.getvalue().to_pybytes()
        path.write_bytes(zlib.compress(data) if kind == "deflate" else hadoop_blocks(data, kind, 1 << 18))


CASES = [reading]
