"""The health and counts of each account and listener, the lessons of each model, and what needs attention."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta

import msgspec

from mailfilter.config import Config
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.engine.users import log_of_account, policy_of_account
from mailfilter.judge import lessons_needed
from mailfilter.lesson import Label
from mailfilter.status.attention import (
    Asked,
    loss_notices,
    messages_of,
    question_text,
    stolen_login_notices,
    swing_notices,
)
from mailfilter.status.outcomes import move_notices
from mailfilter.status.results import FEW, Counts, Record, Results, expectation
from mailfilter.status.stoppages import Condition, DaemonState, condition, stoppages
from mailfilter.status.wording import counted, more_lessons
from mailfilter.store import Store
from mailfilter.store.history import TALLY_DAYS
from mailfilter.store.layer_names import model_in
from mailfilter.store.lessons.queries import folder_counts
from mailfilter.store.lessons.roster import Roster
from mailfilter.teach.slips import open_questions

LISTED = 10  # Of more accounts, models or notices than this, people are given a summary.
EXAMPLES = 3  # Of the messages that a question is about.

SURGE_MESSAGES = 20  # Fewer than this in two days is no surge, whatever is usual.
SURGE_FACTOR = 5  # In the number junked for each other message.
ASSUMED_JUNKED, ASSUMED_OTHERS = 8, 12  # Stand in for what is usual while there is little history.


class AccountStatus(msgspec.Struct):
    name: str
    model: str
    health: Condition
    problem: str
    last_scan: float | None
    mail: Counts
    questions: list[Asked] = []  # A few of the messages that it asks about.
    proves_senders: bool = True


class ListenerStatus(msgspec.Struct):
    name: str
    listen: str
    mail: Counts
    shadow: bool
    proves_senders: bool = True


class ModelStatus(msgspec.Struct):
    name: str
    ham: int
    spam: int
    sent: int
    needs_ham: int
    needs_spam: int
    folders: dict[str, int]
    users: int  # Those with a layer of their own over it.
    self_test: str = ""  # What to expect, while there is no record.


class Status(msgspec.Struct):
    daemon_running: bool
    store_problem: str = ""
    days: int = TALLY_DAYS
    results: Results | None = None
    accounts: list[AccountStatus] = []
    listeners: list[ListenerStatus] = []
    models: list[ModelStatus] = []
    attention: list[str] = []


def read_status(store: Store, config: Config, daemon: DaemonState, account: str = "", model: str = "") -> Status:
    """Of one account or one model if either is named, or else of everything."""
    record = Record(store, config, account)
    totals, results = record.by_source(), record.results()
    accounts = [each for each in account_statuses(store, config, totals) if account in ("", each.name)]
    listeners = [
        ListenerStatus(
            name, section.listen, Counts.of(totals[name]), config.transit.shadow, bool(config.filter.authserv_ids)
        )
        for name, section in config.transit_listeners.items()
        if not account
    ]
    in_use = {each.model for each in accounts} | ({DEFAULT_MODEL} if listeners or not accounts else set())
    names = {model} if model else in_use if account else in_use | {model_in(log) for log in store.lessons.extents()}
    users = Roster(store.database).sizes()
    own_logs = {log_of_account(config, each) for each in config.account if each.name == account}
    models = [_model_status(store, name, users.get(name, 0), min(own_logs, default=name)) for name in sorted(names)]
    models = [each for each in models if each.name in (model, *in_use) or each.ham + each.spam + each.sent]
    models.sort(key=lambda each: each.name != DEFAULT_MODEL)
    status = Status(daemon == "running", results=results, accounts=accounts, listeners=listeners, models=models)
    questions = open_questions(store, lambda log: log in own_logs if own_logs else model_in(log) in names)
    for each in accounts:
        each.questions = [
            mail for ask in questions if ask.teacher == each.name for mail in messages_of(store, ask, EXAMPLES)
        ]
    status.attention = [
        *stoppages(store, config, daemon, account),
        *loss_notices(store, account),
        *(stolen_login_notices(store) if listeners else ()),
        *_account_notices(status),
        *move_notices(store, account),
        *_surge_notices(store, [*accounts, *listeners]),
        *lesson_notices(status, config),
        *(notice for name in sorted(names & (own_logs or names)) for notice in swing_notices(store, name)),
        *(f"{question_text(question)} See `mailfilter questions`." for question in questions),
    ]
    return status


def add_expectation(engine: Engine, status: Status) -> None:
    if status.models and status.results and status.results.total.judged < FEW:
        status.models[0].self_test = expectation(engine, status.models[0].name)


def status_without_store(problem: str, config: Config, daemon_running: bool) -> Status:
    outage = (
        "The database is down. Until it is back, IMAP work is paused, and a running daemon tags mail in transit "
        f"by what it had learned until then. The cause: {problem}"
    )
    return Status(daemon_running, problem, attention=[outage if config.store.url else problem])


def account_statuses(store: Store, config: Config, totals: dict[str, Counter[str]]) -> list[AccountStatus]:
    reports = store.health.all()
    statuses = []
    for account in config.account:
        report = reports.get(account.name)
        problem, last_scan = (report.problem, report.last_scan) if report else ("", None)
        mail = Counts.of(totals.get(account.name, Counter()))
        status = AccountStatus(account.name, config.model_of(account), condition(report), problem, last_scan, mail)
        status.proves_senders = bool(policy_of_account(config, account, store).settings.authserv_ids)
        statuses.append(status)
    return statuses


def _model_status(store: Store, name: str, users: int, own_log: str) -> ModelStatus:
    """Folders and sent mail are those of `own_log`, so that one user sees no other's."""
    counts = store.lessons.counts(name)
    ham, spam = counts[Label.HAM], counts[Label.SPAM]
    needs_ham, needs_spam = lessons_needed(ham, spam).values()
    sent = (counts if own_log == name else store.lessons.counts(own_log))[Label.SENT]
    return ModelStatus(name, ham, spam, sent, needs_ham, needs_spam, folder_counts(store.database, own_log), users)


def _account_notices(status: Status) -> Iterator[str]:
    for account in status.accounts:
        if account.health == "warning":
            yield f"{account.name}: {account.problem}"
        elif account.health == "waiting" and status.daemon_running:
            yield f"{account.name} is not filtered yet: the daemon is still learning from it, or has to be reloaded."


def lesson_notices(status: Status, config: Config) -> Iterator[str]:
    of_accounts, mapped = {account.model for account in status.accounts}, set(config.transit.models.values())
    for model in status.models:
        if not (more := more_lessons({"ham": model.needs_ham, "spam": model.needs_spam})):
            continue
        if model.name in of_accounts or not status.listeners:
            advice = "move spam to Junk and read your good mail, or use `mailfilter train`."
        elif model.name == DEFAULT_MODEL or model.name not in mapped:
            advice = "teach it from your users' mail with `mailfilter train --mailboxes`."
            if not (config.spamd or config.transit.spam_maildirs or config.account):
                advice += " Add [spamd] or `spam_maildirs` too, so that it learns from their moves."
        else:
            continue  # The site's model judges for it.
        who = f"Model {model.name}" if len(status.models) > 1 else "The filter"
        yield f"{who} needs {more} before it junks anything: {advice}"


def _surge_notices(store: Store, sources: list[AccountStatus | ListenerStatus]) -> Iterator[str]:
    totals = store.history.totals(date.today() - timedelta(1))
    for source in sources:
        recent = Counts.of(totals.get(source.name, Counter()))
        junked, others = source.mail.junked - recent.junked, source.mail.judged - source.mail.junked
        recent_others = recent.judged - recent.junked
        usual = (junked + ASSUMED_JUNKED) / (others - recent_others + ASSUMED_OTHERS)
        if recent.junked >= max(SURGE_MESSAGES, SURGE_FACTOR * usual * (recent_others + 1)):
            actions = "tagged --action rejected --clues" if isinstance(source, ListenerStatus) else "junked"
            yield (
                f"{source.name}: an unusual surge of junking, {recent.junked:,} of {counted(recent.judged, 'message')} "
                f"since yesterday. Filtering goes on. Look for good mail in `mailfilter history --action {actions}`."
            )
