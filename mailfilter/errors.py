"""Failures that an operator can act on. The CLI prints them without a traceback and exits with their code."""

# OpenSSL's X509_V_ERR codes.
_OUT_OF_DATE = (9, 10)
_FOR_ANOTHER_HOST = (62, 64)
_ILL_FORMED = range(79, 94)


class MailfilterError(Exception):
    exit_code = 1


class UsageError(MailfilterError):
    exit_code = 2


class InputError(MailfilterError):
    """A mail source, index or backup that cannot be read."""

    exit_code = 65  # EX_DATAERR


class StoreError(MailfilterError):
    """The store is full, locked, unreachable or damaged. The failed transaction changed nothing."""

    exit_code = 75  # EX_TEMPFAIL


class ConfigError(MailfilterError):
    exit_code = 78  # EX_CONFIG


def how_to_add(package: str) -> str:
    """The remedy for a missing extra."""
    return f"run `pipx inject mailfilter '{package}'`, or `pip install '{package}'` in mailfilter's virtual environment"


def remedy_for(code: int, host_key: str, ca_key: str) -> str:
    """For a certificate that was refused. The keys are those of the config that name the server and its authority."""
    if code in _OUT_OF_DATE:
        return "renew it, or check this machine's clock"
    if code in _FOR_ANOTHER_HOST:
        return f"make {host_key} one of the names in the certificate"
    if code in _ILL_FORMED:
        return (
            "Python 3.13 and later hold certificates to RFC 5280. Make the authority's again with `openssl req -x509 "
            "-addext keyUsage=critical,keyCertSign`, and the server's with `-addext authorityKeyIdentifier=keyid`"
        )
    return f"check {host_key}, and that {ca_key} holds the issuer's certificate"
