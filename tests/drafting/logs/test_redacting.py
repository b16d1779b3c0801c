import pytest

from membench.drafting.logs import open_logs
from membench.drafting.logs.redacting import Redactor
from tests.support.logs import Chat, message_lists, on, read, write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail a.b+c@mail.example.org.", "Mail email1@example.com."),
        (
            "a@x.example, b@x.example, A@X.example",
            "email1@example.com, email2@example.com, email1@example.com",
        ),
        ("+1 (415) 555-0123 or 415.555.0123.", "[phone 1] or [phone 1]."),
        ("+44 20 7946 0958, 020 7946 0958, +442079460958", "[phone 1], [phone 1], [phone 1]"),
        (
            "06 39 98 12 34 and 555-0100 is my phone: 4155550123",
            "[phone 1] and 555-0100 is my phone: [phone 2]",
        ),
        (
            "4111 1111 1111 1111 12/27, 4111111111111111, 3782-822463-10005",
            "[card 1] 12/27, [card 1], [card 2]",
        ),
        ("邮箱ada@example.com谢谢，josé@bücher.example", "邮箱email1@example.com谢谢，email2@example.com"),
        ("是138-0013-8000请回电，手机13800138000，１２元", "是[phone 1]请回电，手机[phone 1]，１２元"),
        (
            "電話は０９０－１２３４－５６７８です。パスワード：abcd1234ef",
            "電話は[phone 1]です。パスワード：[key 1]",
        ),
        ("मेरा फ़ोन ९८७६५ ४३२१० है, कार्ड ४१११ ११११ ११११ ११११।", "मेरा फ़ोन [phone 1] है, कार्ड [card 1]।"),
        ("Mi teléfono es 612 345 678, o (11) 91234-5678", "Mi teléfono es [phone 2], o [phone 1]"),
        ("use sk-proj-" + "aB3" * 10 + " or AKIA" + "A" * 16, "use [key 1] or [key 2]"),
        ('{"api_key": "abcd1234efgh"} Bearer abcd1234efgh.', '{"api_key": "[key 1]"} Bearer [key 1].'),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- ok", "[key 1] ok"),
    ],
)
def test_replaces(text, expected):
    assert Redactor()(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-25 14:30:00, 01.02.2024 and 03-04-2024 10:15. Call me on 2024-03-25.",
        "Order 4111111111111112 cost 1,234,567.89 or 0.123456789, at 1709283600.",
        "Version 10.20.3000 on 192.168.100.200; ISBN 978-0-306-40615-7.",
        "Use sk-learn-for-the-classifier, @decorator, and token = get_token().",
    ],
)
def test_leaves_other_numbers_and_words(text):
    assert Redactor()(text) == text


@pytest.mark.parametrize(
    ("person", "said", "kept"),
    [
        ("cust_8841", "I am CUST_8841, not cust_88410.", "I am person-1, not cust_88410."),
        ("A+12.9", "编号A+12.9", "编号person-1"),
        ("24", "We seat 24.", "We seat 24."),
        ("Will", "It will do.", "It will do."),
    ],
)
def test_a_persons_id_is_neither_their_speaker_nor_quoted(tmp_path, person, said, kept):
    path = tmp_path / "logs.csv"
    rows = ["user_id,speaker,role,text", f'{person},{person},user,"{said}"', f"{person},Desk,assistant,Yes."]
    path.write_text("\n".join(rows), encoding="utf-8")
    for redact, expected in ((True, ("user", kept)), (False, (person, said))):
        with open_logs(path, redact=redact) as logs:
            (session,) = next(logs.people()).sessions
        assert [(turn["speaker"], turn["text"]) for turn in session["turns"]] == [expected, ("Desk", "Yes.")]


def test_logs_are_redacted_in_texts_and_ids_alike(tmp_path):
    chats = [Chat("a@x.example", "t1", on(0), ["I am a@x.example", "Ring 415-555-0123"])]
    texts, summary = read(write(tmp_path / "logs.jsonl", message_lists(chats)), redact=True)
    assert texts == {"person-1": [["I am email1@example.com", "Ring [phone 1]"]]}
    assert summary.redacted == {"e-mail addresses": 1, "phone numbers": 1}
