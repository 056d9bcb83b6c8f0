"""`headframe export`."""

import argparse

from headframe.cli.options import Commands, add_command, add_store
from headframe.schemas.errors import HeadframeError


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "export", export)
    parser.add_argument("name", metavar="NAME", help="the job's name")
    parser.add_argument(
        "--format",
        choices=["sql", "ddl"],
        default="sql",
        help="sql: a SELECT that scores a table (the default); ddl: statements that declare the job's own tables",
    )
    parser.add_argument("--dialect", choices=["duckdb", "spark", "hive"], default="duckdb", help="default: duckdb")
    parser.add_argument("--table", metavar="T", help="sql: the table to score, such as warehouse.customers")
    parser.add_argument("--version", metavar="V", help="sql: by default, the champion")
    parser.add_argument("--database", metavar="D", help="ddl: where to declare the tables")
    add_store(parser)


def export(options: argparse.Namespace) -> None:
    """Print a model as SQL, or the statements that declare a job's tables."""
    from headframe.export import model_sql, table_statements

    if options.format == "ddl":
        statements = table_statements(options.name, options.dialect, store=options.store, database=options.database)
        print("\n\n".join(f"{statement};" for statement in statements))
    elif options.table:
        print(model_sql(options.name, options.table, options.dialect, store=options.store, version=options.version))
    else:
        raise HeadframeError("Name the table to score, as in --table warehouse.customers.")
