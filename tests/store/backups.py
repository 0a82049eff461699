"""Backups in memory."""

import io
from contextlib import closing

from mailfilter.store.backup.exporting import write_backup
from mailfilter.store.backup.importing import copy_backup, unpack_backup
from mailfilter.store.sqlite.plain_database import Sqlite


def ignore(rows):
    pass


def backup_of(store):
    file = io.BytesIO()
    write_backup(store.database, file, ignore)
    return file.getvalue()


def restore(store, backup):
    with closing(Sqlite()) as scratch:
        unpack_backup(io.BufferedReader(io.BytesIO(backup)), scratch, ignore)
        return copy_backup(store, scratch, replace=True, is_watched=False)
