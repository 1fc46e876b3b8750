"""The log's tables. A change of format is a new migration; one that has been released is never edited."""

import sqlite3
from collections.abc import Generator
from contextlib import contextmanager

from sqlite_utils import Database, Migrations

migrations = Migrations("goalkeep")


@migrations(name="format_1")
def create_tables(db: Database) -> None:
    for statement in (
        """create table events (
            id integer primary key autoincrement,
            run text not null,
            seq integer not null,
            at text not null,
            kind text not null,
            version integer not null,
            step integer not null,
            worked real not null,
            data text not null,
            hash text not null,
            unique (run, seq)
        )""",
        "create index events_by_kind on events (run, kind, seq)",
        "create index watches on events (id) where kind = 'watch_started'",
        """create table runs (
            id text primary key,
            first_event integer not null,
            last_event integer not null,
            hash text not null,
            summary text not null
        )""",
        "create index runs_by_start on runs (first_event)",
        "create index runs_by_change on runs (last_event)",
        """create table spend (
            run text not null,
            seq integer not null,
            day text not null,
            watch text,
            nano_usd integer not null,
            primary key (run, seq)
        )""",
        "create index spend_by_day on spend (day, watch, nano_usd)",
        "create table forgotten (run text primary key, at text not null)",
        """create trigger events_never_change before update on events
           begin select raise(abort, 'events are append-only'); end""",
        """create trigger events_are_never_replaced before insert on events
           when exists (select 1 from events where id = new.id or (run = new.run and seq = new.seq))
           begin select raise(abort, 'events are append-only'); end""",
        """create trigger events_stay_until_forgotten before delete on events
           when old.run not in (select run from forgotten)
           begin select raise(abort, 'events are append-only; use goalkeep forget'); end""",
    ):
        db.conn.execute(statement)


@migrations(name="format_2")
def add_the_queue(db: Database) -> None:
    for statement in (
        "create table batched (run text primary key, batch text not null)",
        "create index batched_by_batch on batched (batch)",
        "create index runs_not_ended on runs (first_event) where json_extract(summary, '$.ending') is null",
    ):
        db.conn.execute(statement)


@migrations(name="format_3")
def shut_out_older_writers(db: Database) -> None:
    """An older console that was left open fills five columns, so its appends now fail and change nothing."""
    db.conn.execute("alter table runs add column format integer not null default 3")
    db.conn.execute(  # a demo's runs had no row
        """insert or ignore into batched select id, json_extract(summary, '$.batch') from runs
           where json_valid(summary) and json_extract(summary, '$.batch') is not null"""
    )


@contextmanager
def migrating(connection: sqlite3.Connection) -> Generator[None]:
    """Applies every migration that is due, in one transaction with the block."""
    db = Database(connection, execute_plugins=False)
    db.enable_wal()
    with db.atomic():
        migrations.apply(db)
        yield
