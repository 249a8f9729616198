import random

from crewline.orchestrator.workflow.secrets import Secrets
from crewline.protocol import masking
from crewline.protocol.masked_pieces import MaskedPieces

PARTS = [
    *(
        "open sesame 4471",
        "open sesame",
        "abcabcabd-77",
        "abcabc",
        "pin",
        "spin",
        "秘密の言葉",
        "word",
        "日本語",
    ),
    *("postgres://ada:p@ss/wörd@db/x", "https://host:8080/a@b", "https://x.example/?a=1&token=t0ps3cret"),
    *("host=db password=hunter2", "user=ada password='two words' port=1", '{"a":"b"}', "a=b", "Note:"),
]
BETWEEN = [" ", " ", "\n", ", ", "", "。"]


def test_the_pieces_together_are_the_whole_text_masked_wherever_it_is_split(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", ("open sesame 4471", "abcabcabd-77"))
    secrets, chance = Secrets(["pin", "秘密の言葉"]), random.Random(17)
    for _ in range(1500):
        text = "".join(chance.choice(PARTS) + chance.choice(BETWEEN) for _ in range(4))
        cuts = sorted(chance.sample(range(len(text)), chance.choice([1, 5, len(text)])))
        masked = MaskedPieces(secrets.text, secrets.forms)
        shown = [masked.add(text[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join([*shown, masked.add("", is_last=True)]) == secrets.text(text)


def test_only_an_unfinished_word_is_held_back():
    masked = MaskedPieces()
    assert [masked.add(x) for x in ("Dear A", "da, 你好。再", "见\n")] == ["Dear ", "Ada, 你好。", "再见\n"]
