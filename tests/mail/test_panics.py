from mailfilter.judge import Reason
from mailfilter.mail import decoding
from tests.mailbag import spam


def test_a_panic_in_a_library_leaves_the_message_unscored(trained, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic(*_):
        raise PanicException("index out of bounds")

    monkeypatch.setattr(decoding, "html_to_unicode", panic)
    assert trained.judge(spam(1000)).reason is Reason.ERROR
