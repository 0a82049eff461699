"""What `init` proposes for an address, and how each provider signs its checks of senders."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from mailfilter.mail.authentication import NAMELESS


class Provider(NamedTuple):
    host: str
    domains: str = ""  # Patterns, separated by spaces.
    advice: str = ""  # What it takes for a password.
    oauth: Literal["google", "microsoft"] | None = None
    needs_oauth: bool = False
    authserv_ids: tuple[str, ...] = ()  # Under which it writes Authentication-Results.
    mx: str = ""  # Patterns for the MX hosts of the domains that it hosts for others.


_AUTHORIZATION_CODE = (
    "{} needs an authorization code, not your password. Its web mail gives you one when you turn IMAP on in Settings."
)

PROVIDERS = (
    Provider(
        "imap.gmail.com",
        "gmail.com googlemail.com",
        "Gmail needs an app password, not your usual one. Turn on 2-Step Verification, then make one at "
        "https://myaccount.google.com/apppasswords. For OAuth2 instead, give --client-id and --client-secret.",
        oauth="google",
        authserv_ids=("mx.google.com",),
        mx="*.google.com *.googlemail.com",
    ),
    Provider(
        "outlook.office365.com",
        "outlook.com outlook.?? outlook.com.?? hotmail.com hotmail.?? hotmail.co.?? hotmail.com.?? live.com "
        "live.co.uk live.com.au live.ca live.de live.fr live.it live.nl msn.com *.onmicrosoft.com",
        "Microsoft takes no passwords, only OAuth2. Register an application at https://entra.microsoft.com as a "
        "desktop client with the redirect URI http://localhost, and give its id with --client-id. A personal "
        "Outlook.com account first needs an Azure directory, which comes with a free Azure account.",
        oauth="microsoft",
        needs_oauth=True,
        authserv_ids=(NAMELESS, "mx.microsoft.com"),
        mx="*.outlook.com *.mx.microsoft",
    ),
    Provider(
        "imap.mail.me.com",
        "icloud.com me.com mac.com",
        "iCloud needs an app-specific password. Make one at https://account.apple.com, under Sign-In and Security.",
        authserv_ids=("icloud.com",),
        mx="*.mail.icloud.com",
    ),
    Provider(
        "imap.mail.yahoo.com",
        "yahoo.com yahoo.?? yahoo.com.?? yahoo.co.uk yahoo.co.in ymail.com rocketmail.com",
        "Yahoo needs an app password. Make one at https://login.yahoo.com/account/security.",
        authserv_ids=("yahoo.com",),
    ),
    Provider(
        "imap.aol.com",
        "aol.com aim.com",
        "AOL needs an app password. Make one at https://login.aol.com/account/security.",
        authserv_ids=("yahoo.com",),
    ),
    Provider(
        "imap.fastmail.com",
        "fastmail.com fastmail.fm",
        "Fastmail needs an app password with mail access. Make one in Settings, under Privacy & Security.",
        authserv_ids=("messagingengine.com",),
        mx="*.messagingengine.com",
    ),
    Provider("imap.qq.com", "qq.com foxmail.com", _AUTHORIZATION_CODE.format("QQ Mail")),
    Provider("imap.163.com", "163.com", _AUTHORIZATION_CODE.format("163 Mail")),
    Provider("imap.126.com", "126.com", _AUTHORIZATION_CODE.format("126 Mail")),
)


def provider_of_domain(domain: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if _matches(domain, provider.domains)), None)


def provider_of_mx(host: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if _matches(host, provider.mx)), None)


def propose_host(address: str) -> str:
    """With no lookup."""
    domain = address.rpartition("@")[2].lower()
    return provider.host if (provider := provider_of_domain(domain)) else f"imap.{domain}"


def provider_at(host: str) -> Provider:
    """By host, so that an address in the user's own domain gets its provider's advice too."""
    return next((provider for provider in PROVIDERS if provider.host == host.lower()), Provider(host))


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())
