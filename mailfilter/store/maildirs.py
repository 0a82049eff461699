"""Which files of the feedback Maildirs have been read, so that a restart neither reads nor teaches them again."""

from collections.abc import Iterable

from mailfilter.store.database import Database


class MaildirFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keys(self, maildir: str) -> dict[str, str]:
        """The key of each message, by the name of its file."""
        rows = self._database.query("SELECT name, key FROM maildir_files WHERE maildir = ?", [maildir])
        return {row[0]: row[1] for row in rows}

    def add(self, files: Iterable[tuple[str, str, str]]) -> None:
        """Each file is its Maildir, its name and its key."""
        self._database.execute_many("INSERT INTO maildir_files VALUES (?, ?, ?) ON CONFLICT DO NOTHING", list(files))

    def remove(self, files: Iterable[tuple[str, str]]) -> None:
        self._database.execute_many("DELETE FROM maildir_files WHERE maildir = ? AND name = ?", list(files))
