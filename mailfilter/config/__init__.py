"""The config file. Whatever is wrong with it raises ConfigError, naming the file, the key and the fix."""

import os
import re
from pathlib import Path

import msgspec

from mailfilter.config.account import Account, check_accounts
from mailfilter.config.listeners import (
    ListenerSettings,
    LmtpSettings,
    MilterSettings,
    SmtpSettings,
    TransitSettings,
    check_listeners,
)
from mailfilter.config.sections import Section, StoreSettings, WebSettings
from mailfilter.config.verdicts import FilterSettings, Rule
from mailfilter.errors import ConfigError

MAX_CONFIG_BYTES = 16 * 1024 * 1024
TRANSIT = ("smtp", "lmtp", "milter", "spamd")  # The sections that take mail from an MTA.
LISTENERS = (*TRANSIT, "web")


class Config(Section, frozen=True, kw_only=True):
    filter: FilterSettings = FilterSettings()
    rule: tuple[Rule, ...] = ()
    store: StoreSettings = StoreSettings()
    account: tuple[Account, ...] = ()
    transit: TransitSettings = TransitSettings()
    smtp: SmtpSettings | None = None
    lmtp: LmtpSettings | None = None
    milter: MilterSettings | None = None
    spamd: ListenerSettings | None = None
    web: WebSettings | None = None

    def __post_init__(self) -> None:
        check_accounts(self.account)
        check_listeners(self.filter.spam_threshold, *self.transit_listeners.values())
        # History goes by these names, so the account's page would show the mail of all the listener's users.
        if taken := self.transit_listeners.keys() & {account.name for account in self.account}:
            raise ValueError(f"an account and a listener are both named {min(taken)!r}: rename the account")
        for model in (*self.transit.models.values(), *(account.model for account in self.account)):
            if not model.isprintable():
                raise ValueError(f"a model is named {model!r}: choose a printable name")

    @property
    def transit_listeners(self) -> dict[str, ListenerSettings]:
        """Those that are on, by the name of their section."""
        return {name: section for name in TRANSIT if (section := getattr(self, name))}

    def model_of(self, account: Account) -> str:
        return account.model or ("default" if len(self.account) == 1 else account.name)


def load_config(path: Path) -> Config:
    import tomllib

    def resolve(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        expanded = os.path.expanduser(value)  # noqa: PTH111 (Path's own raises for an unknown user)
        if expanded.startswith("~") or "\0" in expanded:
            raise ValueError(f"{value!r} is no path on this machine: write it in full")
        return path.absolute().parent / expanded

    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is over {MAX_CONFIG_BYTES >> 20} MB: is it really the config file?")
        text = path.read_text("utf-8-sig")
        return msgspec.convert(tomllib.loads(text), Config, dec_hook=resolve)
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist: run `mailfilter init`, or name a file with --config") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8: save it in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}{_odd_character(text, str(error))}") from None
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_in_plain_words(str(error))}") from None


def _odd_character(text: str, complaint: str) -> str:
    """Pasting from a web page brings curly quotes and no-break spaces, which look right."""
    import unicodedata

    place = re.search(r"at line (\d+), column (\d+)", complaint)
    char = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if char.isascii() else f"; there is a {unicodedata.name(char, 'special character')} there: retype it"


def _in_plain_words(complaint: str) -> str:
    problem, _, place = complaint.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.S):
        problem = f"unknown key {unknown[1]!r}; {_suggestion(unknown[1], place)}"
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        problem = f"the key {missing[1]!r} is missing: add it"
    elif problem == "Expected `array`, got `object`":
        problem = f"write [[{place}]], with double brackets"
    elif problem.startswith("Expected `array`"):
        problem += "; put the value in [ ]"
    elif re.match(r"Expected `(int|float|bool)\b.*got `str`", problem):
        problem += "; remove the quotes"
    elif problem.startswith("Invalid enum value"):
        problem += f"; use one of {', '.join(map(repr, getattr(_type_at(place), 'values', ())))}"
    numbered = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", place)
    return f"{numbered}: {problem}" if place else problem


def _type_at(place: str) -> msgspec.inspect.Type:
    def innermost(kind: msgspec.inspect.Type) -> msgspec.inspect.Type:
        inner = (
            getattr(kind, "item_type", None) or getattr(kind, "value_type", None) or getattr(kind, "types", [None])[0]
        )
        return innermost(inner) if inner else kind

    kind = msgspec.inspect.type_info(Config)
    for name in re.findall(r"[^.]+", re.sub(r"\[.*?\]", "", place)):
        kind = innermost(next(field.type for field in getattr(kind, "fields", ()) if field.encode_name == name))
    return kind


def _suggestion(key: str, place: str) -> str:
    import difflib

    known = [field.encode_name for field in getattr(_type_at(place), "fields", ())]
    if key in FilterSettings.__struct_fields__:
        return "it belongs under [filter]"
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"
