"""Many users replayed on one shared model, on a model each, and on layers over a shared one.

Each corpus is dealt to several users. Its commonest series of good mail, known by the start of their subject, become
newsletters: each goes to half of all users, and a quarter of those take it for spam. Users start with a tenth of their
mail sorted. After that they correct the filter's mistakes, and leave the rest where it is.
"""

import logging
import random
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.labelled import load
from mailfilter.config.sections import StoreSettings
from mailfilter.config.verdicts import FilterSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.store.layer_names import is_layer, layer_name
from mailfilter.teach.door import settle_doubts, teach
from mailfilter.teach.sharing.pooling import share
from mailfilter.teach.user_actions import Act, UserAction

ROUNDS, FOUND_ROUNDS = 50, 5
SERIES = 4  # Of each corpus.
SUBSCRIBED, UNWANTED = 0.5, 0.25
SERVER = "mx.example.org"

SETUPS: dict[str, Callable[[str], str]] = {
    "One shared model": lambda _: DEFAULT_MODEL,
    "A model each": lambda user: user,
    "Layers": lambda user: layer_name(DEFAULT_MODEL, user),
}
COLUMNS = {
    (False, Label.HAM): "Good mail junked",
    (False, Label.SPAM): "Spam missed",
    (True, Label.HAM): "Wanted newsletters junked",
    (True, Label.SPAM): "Unwanted ones missed",
}


class Delivery(NamedTuple):
    mail: Extract
    label: Label  # To its recipient.
    is_newsletter: bool


Round = dict[str, list[Delivery]]  # By user.


def deal(corpora: list[list[tuple[Label, Extract]]], users_each: int, are_proven: bool) -> list[Round]:
    chance = random.Random(0)
    teams = [[f"user{number}@team{team}.example" for number in range(users_each)] for team in range(len(corpora))]
    everyone = [user for team in teams for user in team]
    rounds: list[Round] = [{user: [] for user in everyone} for _ in range(ROUNDS)]
    for team, corpus in zip(teams, corpora, strict=True):
        sizes = Counter(series for label, mail in corpus if label is Label.HAM and (series := _series(mail)))
        readers = {
            series: {
                user: Label.SPAM if chance.random() < UNWANTED else Label.HAM
                for user in everyone
                if chance.random() < SUBSCRIBED
            }
            for series, _ in sizes.most_common(SERIES)
        }
        for place, (label, mail) in enumerate(corpus):
            inboxes = rounds[place * ROUNDS // len(corpus)]
            if label is Label.HAM and _series(mail) in readers:
                issue = _as_newsletter(mail, are_proven)
                for user, taste in readers[_series(mail)].items():
                    inboxes[user].append(Delivery(issue, taste, is_newsletter=True))
            else:
                inboxes[chance.choice(team)].append(Delivery(mail, label, is_newsletter=False))
    return rounds


def _series(mail: Extract) -> str:
    words = [word for word in mail.subject.split() if word.isalpha()][:3]
    return "-".join(words) if len(words) == 3 and words[0] not in ("re", "fw") else ""


def _as_newsletter(mail: Extract, is_proven: bool) -> Extract:
    domain = f"{_series(mail)}.example"
    headers = {"from": f"news@{domain}"}
    if is_proven:
        headers["list-unsubscribe"] = f"<mailto:stop@{domain}>"
        headers["authentication-results"] = f"{SERVER}; dmarc=pass header.from={domain}"
    return replace(mail, sender=headers["from"], headers=mail.headers | headers)


def replay(rounds: list[Round], log_of: Callable[[str], str], careless: Collection[str]) -> dict[str, Counter[str]]:
    """Each user's mistakes by column. The `careless` report half of their mail, at random."""
    mistakes: dict[str, Counter[str]] = defaultdict(Counter)
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder, closing(open_store(Path(folder), StoreSettings())) as store:
        engine = Engine(store, Policy(FilterSettings(authserv_ids=(SERVER,))))
        for user in rounds[0]:
            engine.load(log_of(user))
            found = [
                UserAction(mail, label, Act.FOUND) for each in rounds[:FOUND_ROUNDS] for mail, label, _ in each[user]
            ]
            teach(engine, found, user, log_of(user))
        for inboxes in rounds[FOUND_ROUNDS:]:
            # As in life, a newsletter reaches all its readers before the first of them acts on it.
            judged = {
                user: engine.judge_extracts([each.mail for each in inbox], log_of(user))
                for user, inbox in inboxes.items()
            }
            let_a_day_pass(engine)
            for user, inbox in inboxes.items():
                actions: list[UserAction] = []
                for (mail, label, is_newsletter), judgement in zip(inbox, judged[user], strict=True):
                    is_junked = judgement.verdict is Verdict.SPAM
                    mistakes[user][COLUMNS[is_newsletter, label]] += is_junked != (label is Label.SPAM)
                    said = chance.choice([Label.HAM, Label.SPAM]) if user in careless else label
                    actions += actions_on(mail, said, is_junked)
                teach(engine, actions, user, log_of(user))
                settle_doubts(engine, log_of(user))  # As the daemon's upkeep does.
    return mistakes


def actions_on(mail: Extract, label: Label, is_junked: bool) -> Iterator[UserAction]:
    if is_junked != (label is Label.SPAM):
        yield UserAction(mail, label, Act.MOVED, was_spam=is_junked)
    elif not is_junked:
        yield UserAction(mail, label, Act.LEFT)


def let_a_day_pass(engine: Engine) -> None:
    with engine.store.transaction():
        for table, column in ("lessons", "taught_at"), ("votes", "cast_at"):
            engine.store.database.query(
                f"UPDATE {table} SET {column} = {column} - 86400 WHERE {column} > ?", [time.time() - 86400]
            )
    for layer in [log for log in engine.store.lessons.extents() if is_layer(log)][:1]:
        share(engine, layer, keys=[])  # As the daemon's upkeep would, this ends the rounds that are due.


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--users", type=int, default=10, metavar="N", help="for each corpus (default: 10)")
    parser.add_argument("--unproven", action="store_true", help="newsletters have a From address and no other marks")
    args = parser.parse_args()
    logging.disable()
    corpora = [[(Label(label), extract(path.read_bytes())) for label, path in load(index)] for index in args.indexes]
    rounds = deal(corpora, args.users, not args.unproven)
    tenth = list(rounds[0])[9::10]
    counted = rounds[0].keys() - tenth
    mail = (delivery for each in rounds[FOUND_ROUNDS:] for user in counted for delivery in each[user])
    totals = Counter(COLUMNS[each.is_newsletter, each.label] for each in mail)
    print("| |", " | ".join(f"{column}, of {totals[column]:,}" for column in COLUMNS.values()), "|")
    print("|---" * (1 + len(COLUMNS)) + "|")
    for careless in [[], tenth] if tenth else [[]]:
        for name, log_of in SETUPS.items():
            if not (careless and name == "A model each"):
                mistakes = replay(rounds, log_of, careless)
                cells = (f"{sum(mistakes[user][column] for user in counted):,}" for column in COLUMNS.values())
                print(
                    f"| {name}{', a tenth reporting at random' * bool(careless)} |", " | ".join(cells), "|", flush=True
                )


if __name__ == "__main__":
    main()
