"""The SQLite event log, its locks, and the queries on it. All SQL is here."""
