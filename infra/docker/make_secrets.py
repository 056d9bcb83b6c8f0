"""Fills docker-compose.yml's `secrets` volume with random values. Those that exist are kept."""

import base64
import os
import secrets
import sys
from pathlib import Path

AIRFLOW_USER_ID = 50_000


def make_secrets(folder: Path) -> None:
    def keep_or_write(name: str, value: str) -> str:
        if not (folder / name).exists():
            (folder / name).write_text(value)
        return (folder / name).read_text()

    password = keep_or_write("postgres", secrets.token_hex(24))
    keep_or_write("database", f"postgresql://airflow:{password}@postgres/airflow")
    keep_or_write("fernet", base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())
    keep_or_write("api", secrets.token_hex(32))
    keep_or_write("jwt", secrets.token_hex(64))


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]))
    # Airflow writes its generated login here.
    os.chown(sys.argv[1], AIRFLOW_USER_ID, 0)
