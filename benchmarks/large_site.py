"""What `compare`, the look for stolen logins and a report through spamd cost as a site's history and lessons grow."""

import logging
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.labelled import load, print_row
from benchmarks.layer_costs import cpu_seconds, engine_in, layer_of
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import Extract, extract
from mailfilter.status.attention import suspect_logins
from mailfilter.status.comparison import compare
from mailfilter.store.lessons import PackedLesson
from mailfilter.teach.door import record, teach
from mailfilter.teach.user_actions import Act, UserAction

SIZES = (100, 1000), (10_000, 100_000), (100_000, 1_000_000)  # One user's lessons, and messages in the history.
TAUGHT, REPORTS, REPORTERS = 200, 60, 10
NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)"


def fill(engine: Engine, lessons: int, messages: int, sample: PackedLesson) -> None:
    """Rows alone: a snapshot stands for the lessons. A third of the mail is spam, and the filters differ on a tenth."""
    query, layer, now = engine.store.database.query, layer_of(0), time.time()
    with engine.store.transaction():
        record(engine, [sample], layer)
        query(
            f"{NUMBERS} INSERT INTO lessons (model, number, key, label, origin, taught_at, words, extract) "
            "SELECT ?, -n, printf('%032x', n * 2654435761), iif(n % 10, 'ham', 'spam'), "
            "iif(n % 10, 'kept', 'reported'), ? - 86400 - n, ?, ? FROM numbers",
            [lessons, layer, now, sample.words, sample.extract],
        )
        query(
            "INSERT INTO votes SELECT ?, model, key, label, origin, taught_at, number % 5000, '', "
            "iif(label = 'spam', randomblob(128), x''), 'left' FROM lessons WHERE model = ?",
            [DEFAULT_MODEL, layer],
        )
        query(
            f"{NUMBERS} INSERT INTO history (in_mailbox, words, at, account, model, key, action, reason, sender, "
            "subject, verdict, recipients, earlier) SELECT 0, ?, ? + n, 'milter', 'default', "
            "printf('%032x', n * 2654435761), 'passed', 'score', n % 5000, ?, iif(n % 3, 'ham', 'spam'), "
            "'user@example.org', iif((n % 3 = 0) != (n % 10 = 0), 'spam', 'ham') FROM numbers",
            [messages, sample.words, now - messages, sample.words],
        )


def report(engine: Engine, spam: list[Extract], users: int) -> None:
    for number, mail in enumerate(spam):
        teach(engine, [UserAction(mail, Label.SPAM, Act.MOVED)], f"user{number}", layer_of(number % users))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    args = parser.parse_args()
    logging.disable()
    mail = [Lesson(extract(path.read_bytes()), Label(label)) for label, path in load(args.index)[:800]]
    spam = [each.extract for each in mail[TAUGHT:] if each.label is Label.SPAM]
    headings = ["Lessons", "Messages", "compare", "Stolen logins", "One user's report", "Ten users' reports, each"]
    print_row(headings, is_heading=True)
    for lessons, messages in SIZES:
        with tempfile.TemporaryDirectory() as scratch, engine_in(Path(scratch)) as engine:
            record(engine, mail[:TAUGHT])
            fill(engine, lessons, messages, PackedLesson.of(mail[0]))
            engine.load(layer_of(0))
            seconds = [
                cpu_seconds(lambda: compare(engine.store, 0)),
                cpu_seconds(lambda: suspect_logins(engine.store)),
                cpu_seconds(lambda: report(engine, spam[:REPORTS], 1)) / REPORTS,
                cpu_seconds(lambda: report(engine, spam[REPORTS : 2 * REPORTS], REPORTERS)) / REPORTS,
            ]
            print_row([f"{lessons:,}", f"{messages:,}", *(f"{each * 1000:.1f} ms" for each in seconds)])


if __name__ == "__main__":
    main()
