"""`forget` erases a message wherever it waits to be learned."""

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.store.held import HeldLessons
from mailfilter.store.layer_names import layer_name
from mailfilter.store.lessons import PackedLesson
from tests.mailbag import ham


def test_a_lesson_held_for_a_user_goes_too(command, trained, tmp_path):
    held, layer = HeldLessons(trained.store.database), layer_name("default", "ann@example.org")
    held.add(layer, [PackedLesson.of(Lesson(extract(ham(number)), Label.SPAM)) for number in (1000, 1001)])
    (tmp_path / "one.eml").write_bytes(ham(1000))
    command("forget", tmp_path / "one.eml")
    assert [lesson.key for lesson in held.of(layer)] == [extract(ham(1001)).key]
