"""A DNS server and an HTTPS server on loopback, which stand in for every other host."""

import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer

import dns.exception
import dns.message
import dns.resolver
import dns.rrset
import trustme

LOOPBACK = "127.0.0.1"
WEB_HOSTS = ["example.org", "*.example.org", "*.example.net", "*.eu.example.net", "autoconfig.thunderbird.net"]


def autoconfig(*servers):
    """Each server is a host, a port, a socket type and a login name. One for POP3 comes first."""
    entry = "<incomingServer type='{}'><hostname>{}</hostname><port>{}</port><socketType>{}</socketType>"
    entry += "<username>{}</username></incomingServer>"
    entries = [entry.format("pop3", "pop.example.org", 995, "SSL", ""), *(entry.format("imap", *s) for s in servers)]
    return f"<clientConfig version='1.1'><emailProvider>{''.join(entries)}</emailProvider></clientConfig>".encode()


class Internet:
    def __init__(self):
        self.records = {}
        self.pages = {}  # None never answers.
        self.names_asked = []
        self.urls_asked = []
        self.closing = threading.Event()

    def add(self, name, kind, *values):
        self.records[name, kind] = values

    def serve(self, url, body):
        self.add(url.partition("/")[0], "A", LOOPBACK)
        self.pages[url] = body


class _Names(BaseRequestHandler):
    def handle(self):
        query, internet = dns.message.from_wire(self.request[0]), self.server.internet
        [question], reply = query.question, dns.message.make_response(query)
        internet.names_asked.append(name := question.name.to_text(omit_final_dot=True))
        if values := internet.records.get((name, question.rdtype.name)):
            reply.answer.append(dns.rrset.from_text(question.name, 0, "IN", question.rdtype, *values))
        self.request[1].sendto(reply.to_wire(), self.client_address)


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        internet = self.server.internet
        internet.urls_asked.append(url := self.headers["Host"] + self.path)
        body = internet.pages.get(url.partition("?")[0], b"")
        if body is None:
            internet.closing.wait()
            return
        self.send_response(200 if body else 404)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def confine(dns_port, https_port, assign=setattr):
    """From now on this process asks only that DNS server, and finds every HTTPS server at that port."""
    resolver = dns.resolver.Resolver(configure=False)
    resolver.nameservers, resolver.port = [LOOPBACK], dns_port

    def addresses(host, port, *_, **__):
        try:
            assert host == LOOPBACK or resolver.resolve(f"{host}.")[0].address == LOOPBACK
        except dns.exception.DNSException:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (LOOPBACK, https_port if port == 443 else port))]

    assign(dns.resolver, "default_resolver", resolver)
    assign(socket, "getaddrinfo", addresses)


@contextmanager
def loopback_internet(folder, monkeypatch):
    """Confines this process, and every Python that it starts."""
    authority, context, internet = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Internet()
    authority.issue_cert(*WEB_HOSTS).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "internet.pem")
    with UDPServer((LOOPBACK, 0), _Names) as names, ThreadingHTTPServer((LOOPBACK, 0), _Pages) as pages:
        pages.socket = context.wrap_socket(pages.socket, server_side=True)
        ports = names.server_address[1], pages.server_port
        # Python carries on after an exception in sitecustomize, but not after SystemExit.
        (folder / "sitecustomize.py").write_text(
            f"try:\n    from {__name__} import confine\n    confine{ports}\n"
            "except Exception as error:\n    raise SystemExit(error)\n"
        )
        monkeypatch.setenv("PYTHONPATH", f"{folder}:{Path(__file__).parents[2]}")
        monkeypatch.setenv("SSL_CERT_FILE", str(folder / "internet.pem"))
        monkeypatch.setenv("no_proxy", "*")
        confine(*ports, monkeypatch.setattr)
        for server in (names, pages):
            server.internet = internet
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield internet
        finally:
            internet.closing.set()
            names.shutdown()
            pages.shutdown()
