"""Usage: manage.py reset | list"""

import csv
import sqlite3
import sys
from pathlib import Path

import directory

ROOT = Path(__file__).parent
DATABASE = ROOT / "app.db"


def migrate(db):
    for migration in sorted(ROOT.glob("migrations/*.sql")):
        db.executescript(migration.read_text())


def seed(db):
    for path in sorted(ROOT.glob("seeds/*.csv")):
        columns = [column[1] for column in db.execute(f"pragma table_info({path.stem})")]
        insert = f"insert into {path.stem} values ({', '.join('?' for _ in columns)})"
        for row in csv.DictReader(path.read_text().splitlines()):
            db.execute(insert, [row.get(column) for column in columns])


if __name__ == "__main__":
    if sys.argv[1:] == ["reset"]:
        DATABASE.unlink(missing_ok=True)
        with sqlite3.connect(DATABASE) as db:
            migrate(db)
            seed(db)
    elif sys.argv[1:] == ["list"]:
        print(*directory.names(sqlite3.connect(DATABASE)), sep="\n")
    else:
        sys.exit(__doc__)
