"""[smtp], [lmtp], [milter], [spamd], and [transit] for what they share."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from mailfilter.config.address import parse_address
from mailfilter.config.sections import Section
from mailfilter.config.verdicts import Probability

Name = Annotated[str, Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=86400)]


class TransitSettings(Section, frozen=True, kw_only=True):
    shadow: bool = False
    tag_subject: bool = False
    keep_upstream_spam: bool = False
    models: dict[str, Name] = {}  # noqa: RUF012 (msgspec copies it)
    spam_maildirs: tuple[Path, ...] = ()
    ham_maildirs: tuple[Path, ...] = ()
    drag_spool: Path | None = None
    mail_users: tuple[Name | Annotated[int, Meta(ge=0, lt=2**32 - 1)], ...] = ()
    login_domain: str = ""

    def __post_init__(self) -> None:
        for recipient in self.models:
            if "@" not in recipient or "*" in recipient:
                raise ValueError(f'models has the key {recipient!r}: write "user@example.org" or "@example.org"')
        for pattern in map(str, (*self.spam_maildirs, *self.ham_maildirs)):
            if unknown := re.search(r"%[udn{]|\{(?!user}|domain})", pattern):
                raise ValueError(f"{pattern} has {unknown[0]!r}: name the user with {{user}}, and perhaps {{domain}}")
        if both := set(self.spam_maildirs) & set(self.ham_maildirs):
            raise ValueError(f"{both.pop()} is in both spam_maildirs and ham_maildirs: take it out of one")
        self.models.update({recipient.lower(): model for recipient, model in self.models.items()})

    @property
    def has_maildirs(self) -> bool:
        return bool(self.spam_maildirs or self.ham_maildirs)

    def model_of(self, recipient: str) -> str | None:
        """For a recipient in lower case, if they are mapped to one."""
        if not self.models:
            return None
        local, _, domain = recipient.rpartition("@")
        names = recipient, f"{local.partition('+')[0]}@{domain}", f"@{domain}"
        return next((self.models[name] for name in names if name in self.models), None)


class ListenerSettings(Section, frozen=True, kw_only=True):
    listen: str
    clients: tuple[str, ...] = ()
    workers: Annotated[int, Meta(ge=1, le=64)] | None = None
    max_connections: Annotated[int, Meta(ge=1)] = 1000
    idle_seconds: Seconds = 300
    reject_threshold: Probability | None = None

    def __post_init__(self) -> None:
        from ipaddress import ip_network

        if not parse_address(self.listen).is_local and not self.clients:
            raise ValueError(
                f"listen is {self.listen!r}, which other machines can reach: listen on 127.0.0.1, "
                'or name the networks of your mail servers, as in clients = ["192.0.2.0/28"]'
            )
        for network in self.clients:
            try:
                ip_network(network)
            except ValueError as error:
                raise ValueError(f'clients: {error}; write an address, or a network such as "192.0.2.0/28"') from None


class MilterSettings(ListenerSettings, frozen=True, kw_only=True):
    idle_seconds: Seconds = 3600  # A milter hears nothing for as long as a sender takes to upload.


class RelaySettings(ListenerSettings, frozen=True, kw_only=True):
    relay: str
    relay_seconds: Seconds = 90  # Postfix gives a before-queue filter 100.
    relay_starttls: bool = False
    relay_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    max_message_mb: Annotated[int, Meta(ge=1)] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        next_hop = parse_address(self.relay, "relay")
        if next_hop == parse_address(self.listen):
            raise ValueError(f"relay and listen are both {self.relay!r}, so mail would loop: name the next hop")
        if self.relay_starttls and next_hop.path:
            raise ValueError("relay_starttls needs a host name to check the certificate against: remove it")
        if self.relay_ca_file and not self.relay_starttls:
            raise ValueError("relay_ca_file is set, but the next hop is reached in clear: add relay_starttls = true")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file is set without a certificate: add tls_cert_file")


class SmtpSettings(RelaySettings, frozen=True, kw_only=True):
    before_queue: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reject_threshold and not self.before_queue:
            raise ValueError(
                "reject_threshold would bounce queued spam to forged senders: remove it, "
                "or set before_queue = true if Postfix calls this listener as its smtpd_proxy_filter"
            )


class LmtpSettings(RelaySettings, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reject_threshold:
            raise ValueError("reject_threshold would bounce queued spam to forged senders: reject in [milter] instead")


def check_listeners(spam_threshold: float, *listeners: ListenerSettings) -> None:
    for listener in listeners:
        if listener.reject_threshold and listener.reject_threshold <= spam_threshold:
            raise ValueError(
                f"reject_threshold is {listener.reject_threshold}: raise it above spam_threshold, {spam_threshold}"
            )
