import pytest

from mailfilter.mail.extract import extract
from mailfilter.web.pages import unsubscribe_link

LONG = f"https://shop.example/leave?token={'a1' * 300}&list=2"


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (f"<mailto:leave@shop.example>,\r\n <{LONG}>", (LONG, "shop.example")),
        ("<https://shop.example/\r\n leave>", ("https://shop.example/leave", "shop.example")),
        ("=?us-ascii?Q?=3Chttps=3A=2F=2Fshop.example=2Fu=3E?=", ("https://shop.example/u", "shop.example")),
        ("<mailto:leave@shop.example?subject=stop>", ("mailto:leave@shop.example?subject=stop", "leave@shop.example")),
        (
            "<https://added.example>\r\nList-Unsubscribe: <https://shop.example>",
            ("https://shop.example", "shop.example"),
        ),
        ("<javascript:alert(1)>", None),
        ("<https://shop.example@other.example/>", None),
        (f"<https://shop.example/{'too long' * 300}>", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_whole_link_to_a_plain_host_is_offered(field, expected):
    assert unsubscribe_link(extract(f"List-Unsubscribe: {field}\r\n\r\nHello".encode())) == expected
