"""[smtp] and [lmtp]: receive mail, tag it, and relay it to one next hop."""

import asyncio
import socket
import ssl
from typing import ClassVar

from mailfilter.config.listeners import RelaySettings
from mailfilter.errors import ConfigError, MailfilterError
from mailfilter.mta.connections import Server
from mailfilter.mta.listener import Listener
from mailfilter.mta.smtp.commands import LmtpSession, SmtpSession
from mailfilter.mta.smtp.next_hop import NextHop, NextHopConnection, NextHopError, route_to_next_hop
from mailfilter.mta.smtp.relay import Relay
from mailfilter.service import Context, Service


class SmtpServer(Server):
    name = "smtp"
    session_type: ClassVar[type[SmtpSession]] = SmtpSession
    busy_reply = b"421 4.3.2 Too many connections, try again later\r\n"
    # Temporary, so that an MTA of ours that is missing from the config keeps its mail.
    stranger_reply = b"421 4.7.1 Your address is not among the allowed clients\r\n"
    settings: RelaySettings

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._hostname = socket.gethostname()
        self._tls = tls_for_clients(self.name, self.settings)
        self._next_hop = NextHop(route_to_next_hop(self.name, self.settings))

    def new_session(self) -> SmtpSession:
        return self.session_type(self.settings, self._hostname, self._tls, self._new_relay)

    def _new_relay(self) -> Relay:
        return Relay(self._next_hop, self.checkpoint, self.settings.reject_threshold)


class LmtpServer(SmtpServer):
    name = "lmtp"
    session_type = LmtpSession


def services(context: Context) -> list[Service]:
    protocols = SmtpServer, LmtpServer
    return [Listener(context, protocol) for protocol in protocols if getattr(context.config, protocol.name)]


def probe(section: str, settings: RelaySettings) -> None:
    """Load the TLS files and greet the next hop. Raises MailfilterError if mail could not be relayed."""
    tls_for_clients(section, settings)
    connection = NextHopConnection(route_to_next_hop(section, settings))

    async def greet() -> None:
        await connection.open()
        connection.quit()

    try:
        asyncio.run(greet())
    except NextHopError as error:
        raise MailfilterError(
            f"{section}.relay: cannot relay to {settings.relay}: {error}; start an {section.upper()} server there"
        ) from None


def tls_for_clients(section: str, settings: RelaySettings) -> ssl.SSLContext | None:
    if not (certificate := settings.tls_cert_file):
        return None
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(certificate, settings.tls_key_file, password="")  # Never prompt.
    except OSError as error:
        raise ConfigError(
            f"{section}.tls_cert_file: cannot use {certificate} with its key: {error.strerror}; "
            "name readable PEM files, the key without a passphrase"
        ) from None
    return tls
