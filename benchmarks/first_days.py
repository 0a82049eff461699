"""What the filter does in its first days, taught as real mailboxes teach: much good mail and little spam.

Each draw teaches some messages, then judges all the others with no corrections. A third of the lists and sites that
send good mail are kept out of the teaching. They are the strangers, and the rest are the regulars.
"""

import random
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from statistics import fmean

from benchmarks.labelled import corpus_name, load, print_row
from mailfilter.judge import Policy, Verdict
from mailfilter.judge.model import Model
from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.sites import site_of

SHAPES = [(1500, 5), (1500, 25), (1500, 100), (25, 25), (100, 100)]  # Never more than half of a corpus's good mail.

Tally = Counter[tuple[str, bool]]  # By kind of message, and whether it was junked.


def source_of(mail: Extract) -> str:
    return mail.headers.get("list-id") or site_of(mail.sender.rpartition("@")[2])


def one_draw(ham: list[Extract], spam: list[Extract], shape: tuple[int, int], chance: random.Random) -> Tally:
    sources = sorted(set(map(source_of, ham)) - {""})
    unmet = set(chance.sample(sources, len(sources) // 3))
    kinds = {"strangers": [], "regulars": [], "spam": spam}
    for mail in ham:
        kinds["strangers" if source_of(mail) in unmet else "regulars"].append(mail)
    taught_ham = chance.sample(kinds["regulars"], min(shape[0], len(ham) // 2, len(kinds["regulars"])))
    lessons = {mail.key: Lesson(mail, Label.SPAM) for mail in chance.sample(spam, shape[1])}
    lessons |= {mail.key: Lesson(mail, Label.HAM) for mail in taught_ham}
    model = Model()
    model.apply([Change(number, lessons[key]) for number, key in enumerate(sorted(lessons))])  # Keys are hashes.
    return Counter(
        (kind, judgement.verdict is Verdict.SPAM)
        for kind, mail in kinds.items()
        for judgement in Policy().judge(model, [each for each in mail if each.key not in lessons])
    )


def junked(tally: Tally, kind: str) -> float:
    return tally[kind, True] / max(1, tally[kind, True] + tally[kind, False])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--draws", type=int, default=6)
    args = parser.parse_args()
    corpora = []
    for index in args.indexes:
        mail = [(label, extract(path.read_bytes())) for label, path in load(index)]
        corpora.append([[each for label, each in mail if label == side] for side in (Label.HAM, Label.SPAM)])
    names = map(corpus_name, args.indexes)
    print_row(["Ham, spam taught", *names, "Mean catch", "Regulars lost", "Strangers lost"], is_heading=True)
    for shape in SHAPES:
        tallies = [
            sum((one_draw(ham, spam, shape, random.Random(seed)) for seed in range(args.draws)), Counter())
            for ham, spam in corpora
        ]
        catches, pooled = [junked(tally, "spam") for tally in tallies], sum(tallies, Counter())
        losses = (f"{junked(pooled, kind):.3%}" for kind in ("regulars", "strangers"))
        print_row([f"{shape[0]:,}, {shape[1]}", *(f"{each:.1%}" for each in [*catches, fmean(catches)]), *losses])


if __name__ == "__main__":
    main()
