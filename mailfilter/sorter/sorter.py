"""Which folder does this good message belong in?

The evidence names a few candidate folders, and the calibration weighs them by what has predicted this user's filing.
Changes are applied one by one, so batching makes no difference.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from mailfilter.lesson import INBOX, Change, Origin
from mailfilter.mail.extract import Extract
from mailfilter.sorter.confidence import CANDIDATES, Calibration, signal_table
from mailfilter.sorter.evidence import Evidence, Match
from mailfilter.sorter.precedents import Kind, Past, Precedents, notice_names
from mailfilter.sorter.trails import Streaks, Trails, keep_latest, source_of, trail_names
from mailfilter.sorter.views import VIEWS, Bag, Floats, Indexes, Names, bag_of, spellings

MAX_FOLDERS = 500  # Mail of further folders is learned as staying in the inbox.
RECENT = 10_000  # Lessons whose weights can be taken back. Counts always can be.
SETTLED = 500  # With more lessons than this, the oldest keeps its share of the weights when it ages out.
MIN_LESSONS = 3  # In a folder, before anything is filed there.
MIN_STAYING = 20  # Lessons of mail that is not to be filed, before a stranger's mail can be.
MANY_FOLDERS = 10  # With so many folders, MIN_STAYING is not needed.
RUN = 10  # Lessons in a row for one folder, past which it is taken to be taught all at once.

_UNUSED = ""


class Guess(NamedTuple):
    folder: str
    confidence: float
    is_sure: bool  # Sure enough that filing such mail meets the wanted precision.


class Bar(NamedTuple):
    """What a guess must clear to be filed, for one precision and set of targets."""

    is_target: list[bool]  # By column.
    cutoffs: list[float]
    takes_strangers: bool


class Sorter:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._folders: list[str] = state.get("folders", [])  # By column.
        self._since: list[int] = state.get("since", [])  # The lesson from which each column has been its folder's.
        self._moves: dict[int, tuple[bytes, bytes]] = state.get("moves", {})  # By lesson: columns, and steps in them.
        self._run: list[int] = state.get("run", [0, 0])  # The latest lesson's column, and how many in a row had it.
        self._evidence = Evidence(state.get("evidence"))
        self._trails = Trails(state.get("trails"))
        self._precedents = Precedents(state.get("precedents"))
        self._calibration = Calibration(state.get("calibration"))
        self._names = Names(self._folders)
        self._bars: dict[tuple[float, frozenset[str] | None], Bar] = {}

    def state(self) -> dict[str, Any]:
        if not self._evidence.total:
            return {}
        return {
            "folders": self._folders,
            "since": self._since,
            "moves": self._moves,
            "run": self._run,
            "evidence": self._evidence.state(),
            "trails": self._trails.marks,
            "precedents": self._precedents.state(),
            "calibration": self._calibration.state(),
        }

    @property
    def lessons(self) -> dict[str, int]:
        """How many each folder has."""
        return {name: int(count) for name, count in zip(self._folders, self._evidence.lessons, strict=False) if count}

    def apply(self, changes: Sequence[Change]) -> None:
        for number, lesson, taken_back in changes:
            if lesson.folder:
                self._bars.clear()
                if taken_back:
                    self._take_back(number, lesson.extract, lesson.folder)
                else:
                    self._learn(number, lesson.extract, lesson.folder, lesson.origin)

    def guess(self, extract: Extract, precision: float, among: Collection[str] | None = None) -> Guess | None:
        """The likeliest folder. The inbox, or a folder that is not `among` the targets, can win but is never sure."""
        if not self._evidence.total:
            return None
        bag, streaks = bag_of(extract), self._trails.streaks(extract)
        columns, table = self._candidates(bag, self._evidence.read(bag), streaks)
        column, _, confidence = self._calibration.choose(table, columns)
        bar = self._bar(precision, None if among is None else frozenset(among))
        is_sure = (
            confidence >= bar.cutoffs[column]
            and all(streak.left != column for streak in streaks)  # A mistake that was put right is not made again.
            and (bar.takes_strangers or any(each.column == column and each.length >= MIN_LESSONS for each in streaks))
        )
        precedent = self._precedents.find(extract, self._past(extract))
        if precedent and not (is_sure and precedent.column == column):
            if precedent.confidence >= precision:
                return Guess(self._folders[precedent.column], precedent.confidence, bar.is_target[precedent.column])
            is_sure = is_sure and precedent.kind is not Kind.LIKE
        return Guess(self._folders[column], confidence, is_sure)

    def users_choice(self, extract: Extract, besides: Collection[str]) -> str | None:
        """Where the user last dragged mail of its list or sender, or else the folder that holds the latest."""
        columns = reversed([*self._past(extract).filed, *self._precedents.drags.columns(source_of(extract))])
        return next((self._folders[column] for column in columns if self._folders[column] not in besides), None)

    def folder_of_notice(self, extract: Extract) -> str | None:
        """Where the user last dragged mail of its list or sender that had the same sign of being a notice."""
        columns = self._precedents.drags.columns(notice_names(extract))
        return self._folders[columns[-1]] if columns else None

    def clues(self, extract: Extract, folder: str) -> list[tuple[str, float]]:
        """What speaks for the folder (above 0) or against it, strongest first."""
        if folder not in self.lessons:
            return []
        column = self._folders.index(folder)
        bag = bag_of(extract)
        match = self._evidence.read(bag)
        weights = self._evidence.term_scores(match, column).sum(0)
        spelling = spellings(extract)
        clues: dict[str, float] = defaultdict(float)
        for slot, weight in zip(bag.slots.tolist(), weights.tolist(), strict=True):
            clues[spelling[slot]] += weight
        clues["it uses the folder's name"] = float(self._names.mentions(bag, match.rarity)[column])
        for kind, streak in zip(Streaks._fields, self._trails.streaks(extract), strict=True):
            if streak.column == column:
                clues[f"{kind}: its latest mail went here"] = 1
        if (precedent := self._precedents.find(extract, self._past(extract))) and precedent.column == column:
            what = "mail like this" if precedent.kind is Kind.LIKE else "mail of this sender or list"
            clues[f"you moved {what} here"] = max(1, *clues.values()) + 1  # It outranks all else.
        return sorted((clue for clue in clues.items() if clue[1]), key=lambda clue: -abs(clue[1]))

    def _bar(self, precision: float, among: frozenset[str] | None) -> Bar:
        if (precision, among) not in self._bars:
            is_target = np.array([name != INBOX and (among is None or name in among) for name in self._folders])
            lessons = self._evidence.lessons[: len(is_target)]
            cutoff = self._calibration.cutoff(precision, is_target)
            cutoffs = np.where(is_target & (lessons >= MIN_LESSONS), cutoff, np.inf)
            # If all the mail that it has met belongs in a few folders, it would file any new kind of mail there too.
            knows_variety = lessons[~is_target].sum() >= MIN_STAYING or np.count_nonzero(lessons) >= MANY_FOLDERS
            self._bars[precision, among] = Bar(is_target.tolist(), cutoffs.tolist(), bool(knows_variety))
        return self._bars[precision, among]

    def _past(self, extract: Extract) -> Past:
        columns = self._trails.columns(source_of(extract))
        filed = [column for column in columns if self._folders[column] != INBOX]
        return Past(filed, len(filed) < len(columns))

    def _candidates(self, bag: Bag, match: Match, streaks: Streaks) -> tuple[Indexes, Floats]:
        """The few folders that are worth weighing, and their signals."""
        known, mentions = self._evidence.lessons.nonzero()[0], self._names.mentions(bag, match.rarity)
        merit = match.scores.sum(0)[: len(mentions)] + mentions
        merit[[streak.column for streak in streaks if streak.length]] += 1
        columns = known[(-merit[known]).argsort(kind="stable")[:CANDIDATES]]
        scores = np.sqrt(np.maximum(match.scores[:, columns], 0))
        signals = np.concatenate((scores, self._evidence.by_counts(match, columns), [mentions[columns]]))
        return columns, signal_table(signals, columns, streaks)

    def _learn(self, number: int, extract: Extract, folder: str, origin: Origin) -> None:
        column = self._column_for(folder, number)
        run = self._run[1] if self._run[0] == column else 0
        self._run = [column, run + 1]
        bag = bag_of(extract)
        match = self._evidence.read(bag)
        candidates, table = self._candidates(bag, match, self._trails.streaks(extract))
        choice = self._calibration.choose(table, candidates) if len(candidates) else None
        # A folder that is taught all at once says nothing of how well new mail is guessed.
        if choice and self._evidence.lessons[column] > run and (run < RUN or choice.column != column):
            self._calibration.record(number, table, candidates, choice, column)

        # Mail that was merely left in the inbox, perhaps from before a drag, does not speak against the drag.
        if folder != INBOX or not origin.is_inferred:
            self._precedents.record(number, extract, self._past(extract), column)
        if origin is Origin.FILED:
            self._precedents.add(number, extract, column)

        columns = np.array([column, *candidates[candidates != column]], np.intp)
        steps = self._evidence.steps(match, columns)
        self._evidence.count(bag, column, 1)
        self._evidence.move(bag, columns, steps)
        keep_latest(self._moves, number, (columns.astype("<u2").tobytes(), steps.astype("<f4").tobytes()), RECENT)
        self._trails.add(trail_names(extract), number, column)

    def _take_back(self, number: int, extract: Extract, folder: str) -> None:
        has_column = folder in self._folders and self._since[self._folders.index(folder)] <= number
        column = self._folders.index(folder if has_column else INBOX)
        bag = bag_of(extract)
        self._undo_move(number, bag)
        self._evidence.count(bag, column, -1)
        self._calibration.withdraw(number)
        self._run = [column, 0]
        self._trails.remove(trail_names(extract), number)
        self._precedents.remove(number, extract)
        if not self._evidence.total:
            Sorter.__init__(self)
        elif not self._evidence.lessons[column]:
            self._folders[column] = _UNUSED
            self._calibration.drop(column)

    def _undo_move(self, number: int, bag: Bag) -> None:
        # The oldest of many is ageing out. Later lessons were learned on top of its weights, and still need them.
        is_ageing_out = len(self._moves) > SETTLED and number == next(iter(self._moves))
        if (move := self._moves.pop(number, None)) and not is_ageing_out:
            columns = np.frombuffer(move[0], "<u2").astype(np.intp)
            steps = np.frombuffer(move[1], "<f4").reshape(len(VIEWS), -1)
            same_folder = [self._since[column] <= number for column in columns]
            self._evidence.move(bag, columns[same_folder], -steps[:, same_folder])

    def _column_for(self, folder: str, number: int) -> int:
        if folder not in self._folders:
            if folder != INBOX and len(set(self._folders) - {INBOX, _UNUSED}) >= MAX_FOLDERS:
                return self._column_for(INBOX, number)
            if _UNUSED not in self._folders:
                self._folders.append(_UNUSED)
                self._since.append(number)
            column = self._folders.index(_UNUSED)
            self._folders[column], self._since[column] = folder, number
            self._evidence.open_column(column)
            self._names = Names(self._folders)
        return self._folders.index(folder)
