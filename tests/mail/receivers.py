"""How receiving servers write Authentication-Results."""

from typing import NamedTuple

from mailfilter.mail.authentication import NAMELESS

SPF, DKIM = "spf={result} smtp.mailfrom=bounce@{site}", "dkim={result} (2048-bit key) header.d={site}"
DMARC = "dmarc={result} (p=reject; sp=none) header.from={site}"


class Receiver(NamedTuple):
    authserv_id: str
    forms: list[str]

    def results(self, site, result):
        return [form.format(site=site, result=result) for form in self.forms]


RECEIVERS = {
    "gmail": Receiver("mx.google.com", [f"mx.google.com;\r\n {DKIM};\r\n {SPF};\r\n {DMARC}"]),
    "aol": Receiver("yahoo.com", [f"atlas7.aol.mail.ne1.yahoo.com;\r\n {DKIM};\r\n {SPF};\r\n {DMARC};"]),
    "fastmail": Receiver(
        "messagingengine.com",
        [
            f"mx1.messagingengine.com; {each}"
            for each in ("x-ptr=pass", "bimi=none", "arc=none", f"{DKIM}; {DMARC}; {SPF}")
        ],
    ),
    "icloud": Receiver(
        "icloud.com",
        [
            "bimi.icloud.com; bimi=none",
            f"dmarc.icloud.com; {DMARC}",
            f"dkim-verifier.icloud.com; {DKIM}",
            f"spf.icloud.com; {SPF}",
        ],
    ),
    "microsoft": Receiver(NAMELESS, [f"{SPF}; {DKIM};{DMARC};compauth={{result}} reason=100"]),
    "microsoft 2026": Receiver("mx.microsoft.com", [f"mx.microsoft.com 1; {SPF}; {DKIM};{DMARC}"]),
    "yandex": Receiver("yandex.net", ["mxfront-7.sas.yandex.net; spf={result} (rule=[ip4:1]) smtp.mail=a@{site}"]),
    "proton": Receiver("protonmail.ch", [f"mail.protonmail.ch; {each}" for each in (DKIM, DMARC, SPF)]),
    "opendmarc": Receiver("mx.example.org", [f"mx.example.org/4F2A91C; {each}" for each in (DMARC, SPF, DKIM)]),
}


def with_results(message, *headers):
    """A header that starts with "Received:" is put in as it is."""
    lines = [each if each.startswith("Received:") else f"Authentication-Results: {each}" for each in headers]
    return "".join(f"{line}\r\n" for line in lines).encode() + message


def checked(message, site, result="pass"):
    """As mx.example.org delivers it."""
    return with_results(message, f"mx.example.org; {SPF}; {DKIM}; {DMARC}".format(site=site, result=result))
