import sqlite3
import unittest

import directory
import manage


class DirectoryTest(unittest.TestCase):
    def setUp(self):
        self.db = sqlite3.connect(":memory:")
        manage.migrate(self.db)
        directory.add(self.db, "vole", "vole@example.com")
        directory.add(self.db, "lark", "lark@example.com")

    def test_finds_an_email(self):
        self.assertEqual(directory.email_of(self.db, "vole"), "vole@example.com")

    def test_lists_names_in_order(self):
        self.assertEqual(directory.names(self.db), ["lark", "vole"])
