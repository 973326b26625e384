"""Queries on the users table."""


def add(db, name, email):
    db.execute("insert into users (user_name, email) values (?, ?)", (name, email))


def email_of(db, name):
    row = db.execute("select email from users where user_name = ?", (name,)).fetchone()
    return row and row[0]


def names(db):
    return [name for (name,) in db.execute("select user_name from users order by user_name")]
