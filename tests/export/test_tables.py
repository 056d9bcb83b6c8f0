"""The statements that declare a job's tables, in real catalogs."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

import headframe
from headframe.cli import main
from headframe.jobs import load_job
from headframe.steps.score.scheduled import score_scheduled


def test_declared_tables_follow_the_store_and_never_own_it(engine, tmp_path, capsys):
    store = tmp_path / "it's a store"
    rows = pa.table({"x": range(200), "kind": ["a", "b"] * 100, "y": ["low"] * 90 + ["high"] * 110})
    pq.write_table(rows, tmp_path / "rows.parquet")
    source = {"path": str(tmp_path / "rows.parquet"), "target": "y"}
    job = load_job({"name": "my-job", "algorithm": "chi", "source": source, "params": {"rule_base": "compact"}})
    first, second = (headframe.run(job, store=store, overrides={"seed": seed}) for seed in (0, 1))
    for day in (1, 2):
        score_scheduled(job, datetime(2027, 1, day, tzinfo=UTC), "key", store=store, engine="local")

    for dialect in engine.dialects:

        def found(sql, dialect=dialect):
            return [tuple(row.values()) for row in engine.run(sql.format(f"{dialect}_db.my_job")).to_pylist()]

        headframe.promote("my-job", second.version, store=store)
        capsys.readouterr()
        options = ["--format", "ddl", "--dialect", dialect, "--database", f"{dialect}_db", "--store", str(store)]
        assert main(["export", "my-job", *options]) == 0
        for statement in [f"CREATE SCHEMA {dialect}_db", *capsys.readouterr().out.split(";\n")[:-1]]:
            engine.run(statement)

        for folder in (store / "my-job/current").iterdir():
            assert (
                engine.run(f"SELECT * FROM {dialect}_db.my_job_{folder.name}").to_pylist()
                == pq.read_table(folder).to_pylist()
            )
        assert found("SELECT version, outcome, value FROM {}_runs ORDER BY created") == [
            (result.version, "promoted", result.metrics["auc"]) for result in (first, second)
        ]
        scores = "SELECT day(score_date), count(scored_at), max(probabilities['low']) > 0.9 FROM {}_scores"
        assert sorted(found(f"{scores} GROUP BY 1")) == [(1, 200, True), (2, 200, True)]

        headframe.rollback("my-job", store=store)
        if dialect != "duckdb":
            engine.run(f"REFRESH TABLE {dialect}_db.my_job_rules")
        assert found("SELECT DISTINCT version FROM {}_rules") == [(first.version,)]
        assert found("SELECT action FROM {}_history ORDER BY sequence DESC LIMIT 1") == [("rolled_back",)]

        engine.run(f"DROP SCHEMA {dialect}_db CASCADE")
        assert len(pq.read_table(store / "my-job/runs")) == 2 and len(pq.read_table(store / "my-job/current/rules"))
