"""The tokens that open the status page. Only their digests are kept."""

from mailfilter.store.database import Database


class WebTokens:
    """A token opens one account, or all of them if its account is the empty name."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, account: str = "") -> str:
        import secrets

        token = secrets.token_urlsafe(32)
        self._database.query("INSERT INTO web_tokens VALUES (?, ?)", [_digest(token), account])
        return token

    def account_of(self, token: str) -> str | None:
        """None if the token opens nothing."""
        rows = self._database.query("SELECT account FROM web_tokens WHERE digest = ?", [_digest(token)])
        return rows[0][0] if rows else None

    def revoke(self, account: str = "") -> int:
        return len(self._database.query("DELETE FROM web_tokens WHERE account = ? RETURNING digest", [account]))


def _digest(token: str) -> str:
    import hashlib  # Loading OpenSSL would slow the start of every command.

    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
