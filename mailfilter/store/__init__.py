"""Everything that outlives a process: lessons, snapshots, history and IMAP state."""

from importlib.util import find_spec
from pathlib import Path

from mailfilter.config.sections import StoreSettings
from mailfilter.errors import ConfigError, how_to_add
from mailfilter.store import schema
from mailfilter.store.account_health import HealthBoard
from mailfilter.store.claims import Claims, FileClaims
from mailfilter.store.clock import Clock
from mailfilter.store.database import Database
from mailfilter.store.history import History
from mailfilter.store.lessons import LessonLog
from mailfilter.store.problems import Problems
from mailfilter.store.sqlite import StoreFile


class Store:
    def __init__(self, database: Database, claims: Claims, state_dir: Path, settings: StoreSettings) -> None:
        schema.prepare(database)
        self.database = database
        self.claims = claims
        self.state_dir = state_dir
        self.problems = Problems(state_dir)
        self.settings = settings
        self.transaction = database.transaction
        self.lessons = LessonLog(database)
        self.history = History(database)
        self.clock = Clock(database)
        self.health = HealthBoard(database)

    def close(self) -> None:
        self.problems.clear_all()
        self.claims.close()
        self.database.close()


def open_store(state_dir: Path, settings: StoreSettings) -> Store:
    """A store serves the process that opened it: after a fork, open another."""
    if not settings.url:
        return Store(_open_file(state_dir, settings), FileClaims(state_dir / "claims"), state_dir, settings)
    if not find_spec("psycopg"):
        raise ConfigError(f"store.url needs psycopg: {how_to_add('psycopg[binary]')}")
    from mailfilter.store.postgresql import Postgresql
    from mailfilter.store.shared_claims import SharedClaims

    return Store(Postgresql(settings.url), SharedClaims(settings.url), state_dir, settings)


def _open_file(state_dir: Path, settings: StoreSettings) -> StoreFile:
    file = StoreFile(state_dir)

    def is_outdated() -> bool:
        """A file with contents and no format is damaged, as the backup will find."""
        return (
            file.query("SELECT * FROM pragma_page_count()") > [(2,)]
            and schema.format_of(file) < schema.current_format()
        )

    try:
        if is_outdated():
            from mailfilter.store.sqlite.backups import Backups

            Backups(state_dir, settings.backups).take_before_upgrade(is_outdated)
    except BaseException:
        file.close()
        raise
    return file
