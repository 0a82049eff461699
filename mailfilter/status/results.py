"""How well the filter has done, by what the user did about its verdicts. `status`, the page and the digest tell it."""

from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta

import msgspec

from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.history import AS_FOLDER, AS_SPAM, DECISIONS, TALLY_DAYS, Action
from mailfilter.store.history.review import Mistake, Review, ReviewList
from mailfilter.teach.slips import slips

FEW = 20  # Messages. Fewer make no record, and fewer spam no trend.
THRESHOLDS = (0.9999, 0.999, 0.99, 0.95, 0.9, 0.8)
GOOD_MAIL_WORTH = 10  # To junk one good message is as bad as to miss this many spam.
WORTH_A_CHANGE = 11  # In spam: more than one good message, which may be chance.


class Counts(msgspec.Struct):
    judged: int
    junked: int
    filed: int
    corrected: int
    caught: int
    missed: int  # Reported, or deleted unread.
    deleted: int
    rescued: int

    @classmethod
    def of(cls, tally: Counter[str]) -> "Counts":
        judged, junked, filed = (sum(tally[each] for each in kind) for kind in (DECISIONS, AS_SPAM, AS_FOLDER))
        reported, deleted, rescued = (tally[f"mistake {origin}"] for origin in ("reported", "kept", "rescued"))
        caught = max(0, junked - rescued)
        return cls(judged, junked, filed, reported + rescued, caught, reported + deleted, deleted, rescued)

    @property
    def catch(self) -> str:
        """Rounded down, so that 100% means all."""
        return f"{100 * self.caught // max(1, self.caught + self.missed)}%"


class Results(msgspec.Struct):
    total: Counts
    days: dict[date, Counts]
    remarks: list[str]  # The trend, and any advice.

    def figures(self) -> list[tuple[str, int, str]]:
        """Each is a name, a number and what puts it in proportion."""
        mail, spam = self.total, self.total.caught + self.total.missed
        dealt_with = f"{mail.missed - mail.deleted:,} reported, {mail.deleted:,} deleted unread"
        # Spam that was deleted, and not learned from, was missed too.
        share = f"at most {mail.catch} of your spam" if mail.missed else "no misses known"
        return [
            ("Spam caught", mail.caught, share),
            ("Spam you had to deal with", mail.missed, dealt_with),
            ("Good mail you had to rescue", mail.rescued, f"of {max(mail.rescued, mail.judged - spam):,}"),
        ]

    def lines(self) -> list[str]:
        if not self.total.judged:
            return [f"No new mail has been judged in the last {TALLY_DAYS} days."]
        figures = [f"  {name + ':':<28}{count:>6,}  ({note})" for name, count, note in self.figures()]
        return [f"In the last {TALLY_DAYS} days, of {counted(self.total.judged, 'message')}:", *figures, *self.remarks]


class Record:
    """The last TALLY_DAYS of one account, or of all accounts and listeners if that is the empty name."""

    def __init__(self, store: Store, config: Config, account: str) -> None:
        self._store, self._config, self._account = store, config, account
        self._days = [date.today() - timedelta(back) for back in reversed(range(TALLY_DAYS))]
        self._since = datetime.combine(self._days[0], time.min).timestamp()
        self._review = Review(store.database, account)
        # Mail that an account's history lacks is older than the filter, unless history is kept only briefly.
        names = {each.name for each in config.account}
        is_brief = store.settings.history_days < TALLY_DAYS
        has_listeners = config.transit_listeners and not config.transit.shadow
        in_question = {each.key for some in slips(store) for each in some}
        self._mistakes = [
            each
            for each in self._review.mistakes(self._since, in_question)
            if each.is_on_record or (is_brief if each.account in names else has_listeners)
        ]

    def by_source(self) -> dict[str, Counter[str]]:
        tallies = defaultdict(Counter, self._store.history.totals(self._days[0]))
        for each in self._mistakes:
            tallies[each.account][f"mistake {each.origin}"] += 1
        return tallies

    def results(self) -> Results:
        tallies = defaultdict(Counter, self._store.history.daily(self._account, self._days[0]))
        for each in self._mistakes:
            tallies[str(date.fromtimestamp(each.at))][f"mistake {each.origin}"] += 1

        def counts(*days: date) -> Counts:
            return Counts.of(sum((tallies[str(day)] for day in days), Counter()))

        total, trend = counts(*self._days), _trend(counts(*self._days[-7:]), counts(*self._days[:-7]))
        unsure = self._review.scores(ReviewList.UNSURE, self._since)
        unknown = len(unsure) - sum(each.was_unsure for each in self._mistakes)
        doubt = f"It was unsure of {counted(unknown, 'more message')}. " if unknown > 0 else ""
        remarks = [trend, f"{doubt}Mistakes that you have not corrected are missing from these counts."]
        if put_back := sum(tally[Action.RESTORED] for tally in tallies.values()):
            remarks[-1] += f" The {put_back:,} that you put back with `undo` count as the filter judged them."
        if self._config.transit.shadow and not self._account:
            remarks = ["In shadow the listeners catch nothing. See `mailfilter compare` for how they would do."]
        elif not self._config.transit_listeners and (not self._account or len(self._config.account) == 1):
            junked = self._review.scores(ReviewList.JUNKED, self._since) if total.rescued else []
            remarks += _advice(self._config.filter.spam_threshold, junked, unsure, self._mistakes)
        return Results(total, {day: counts(day) for day in self._days}, remarks if total.judged else [])


def _trend(week: Counts, before: Counts) -> str:
    if min(each.caught + each.missed for each in (week, before)) < FEW // 2:
        return "There is no trend to show yet."
    return (
        f"Trend: {week.catch} caught and {week.rescued:,} rescued in the last 7 days, "
        f"{before.catch} and {before.rescued:,} before."
    )


def _advice(current: float, junked: list[float], unsure: list[float], mistakes: list[Mistake]) -> list[str]:
    """The threshold that would have served best. Junk that the user left counts as spam, and other mail as good."""
    options = []
    for threshold in THRESHOLDS:
        (low, high), is_bolder = sorted([threshold, current]), threshold < current
        mended = sum(low <= each.score < high for each in mistakes if is_bolder != (each.origin == "rescued"))
        cost = sum(low <= score < high for score in (unsure if is_bolder else junked)) - mended
        if is_bolder:
            gain, effect = mended - GOOD_MAIL_WORTH * cost, f"caught {mended:,} more spam"
            price = f"junked {counted(cost, 'message')} that may be good"
        else:
            gain, effect = GOOD_MAIL_WORTH * mended - cost, f"spared {mended:,} good messages"
            price = f"let {cost:,} more spam through"
        setting = f"A {'bolder' if is_bolder else 'milder'} `spam_threshold = {threshold}` under [filter]"
        options.append((gain, low - high, f"{setting} would have {effect}, and {price}."))
    gain, _, advice = max(options)  # Of equal gains, the smallest change.
    return [advice] if gain >= WORTH_A_CHANGE else []


def expectation(engine: Engine, model: str) -> str:
    """For a mailbox with no record yet. Empty while the model is too young to act. This loads the model."""
    if not ((test := engine.self_test(model)) and test.spam):
        return ""
    tenths = min(9, round(10 * test.caught / test.spam))
    share = f"about {tenths} in 10 spam" if tenths else "little spam"
    return f"Going by your old mail, expect it to catch {share} at first, and more as you report what it misses."
