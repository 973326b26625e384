from pathlib import Path

import pytest

from tests.support.environments import found, trial

pytestmark = pytest.mark.sandbox

SEED = "create table t (n int, s text, x real, b boolean);"
SEED += "insert into t values (1, '007', 1.5, true), (2, null, 2, false)"
ROWS = [[1, "007", 1.5, True], [2, None, 2, False]]
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


async def assert_rows_are_compared(folder, database, **keys):
    queries = {
        "all": ("select * from t order by n", ROWS),
        "none": ("select n from t where n > 2", []),
        "empty text": ("select ''", [[""]]),
        "write": ("delete from t", []),
        "order": ("select n from t order by n", [[2], [1]]),
        "count": ("select n from t order by n", [[1]]),
        "width": ("select 1, 2", [[1]]),
        "text": ("select s from t where n = 1", [[7]]),
        "null": ("select s from t where n = 2", [[""]]),
        "column": ("select gone from t", []),
    }
    checks = [
        {"promise": name, "sql": sql, "database": database, "rows": rows}
        for name, (sql, rows) in queries.items()
    ]
    misses = found(await trial(folder, *checks, **keys))
    assert list(misses) == list(queries)[3:]
    assert "gone" in misses["column"] and "only" in misses["write"]


async def test_sqlite(tmp_path):
    seed = f"import sqlite3; sqlite3.connect('my app.db').executescript({SEED!r})"
    await assert_rows_are_compared(
        tmp_path, "sqlite:///my app.db", agent="python3 seed.py", files={"seed.py": seed}
    )


async def test_a_missing_database_is_not_an_empty_one(tmp_path):
    check = {
        "promise": "rows",
        "sql": "select * from sqlite_master",
        "database": "sqlite:///no.db",
        "rows": [],
    }
    assert "unable to open" in found(await trial(tmp_path, check))["rows"]


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
async def test_postgresql(tmp_path):
    database = "postgresql://agent@127.0.0.1:5432/postgres"
    service = {
        "name": "db",
        "command": f"{POSTGRES.parent}/postgres -D data -k /tmp -F",
        "ready": {"command": f"{POSTGRES.parent}/pg_isready -h 127.0.0.1"},
    }
    environment = {"setup": [f"{POSTGRES} -A trust --no-sync data"], "services": [service]}
    agent = f'psql {database} -c "{SEED}"'
    await assert_rows_are_compared(tmp_path, database, agent=agent, environment=environment)
