"""Data augmentation for requests: typos, pasted text around them, and several said at once."""

import random
from collections.abc import Sequence

from agent_tool_router.text.clauses import Span

_JOINTS = (
    " and ",
    ", then ",
    ". Also, ",
    ". ",
    ", and ",
    "; ",
    ". After that, ",
    "\n",
    " and then ",
)


def with_typos(text: str, rng: random.Random) -> str:
    """Drop, double or swap a letter in up to three long words."""
    said = text.split(" ")
    long = [at for at, word in enumerate(said) if len(word) > 4 and word.isalpha()]
    for at in rng.sample(long, min(len(long), rng.randint(1, 3))):
        word, cut = said[at], rng.randrange(1, len(said[at]) - 1)
        middle = rng.choice(
            (word[cut + 1], word[cut + 1] + word[cut], word[cut] + word[cut : cut + 2])
        )
        said[at] = word[:cut] + middle + word[cut + 2 :]
    return " ".join(said)


def buried(text: str, pastes: Sequence[str], chars: int, rng: random.Random) -> tuple[str, Span]:
    """The text among about `chars` of pasted text, and where it is."""
    around = "\n".join(rng.choices(pastes, k=1 + chars // 400))[:chars]
    breaks = [at + 2 for at in range(len(around)) if around.startswith((". ", ".\n"), at)]
    cut = rng.choice([0, len(around), *breaks])
    before = f"{around[:cut].rstrip()}{rng.choice((' ', chr(10)))}".lstrip()
    text = text if text.endswith((".", "?", "!")) else f"{text}."
    return f"{before}{text} {around[cut:]}", (len(before), len(before) + len(text))


def joined(
    texts: Sequence[str], rng: random.Random, joints: Sequence[str] = _JOINTS
) -> tuple[str, list[Span]]:
    """Several requests as one message, and where each is."""
    message, spans = "", []
    for text in texts:
        if message:
            message = message.rstrip(".?!") + rng.choice(joints)
        spans.append((len(message), len(message) + len(text)))
        message += text
    return message, spans
