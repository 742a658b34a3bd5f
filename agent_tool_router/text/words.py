"""Split text and identifiers into lower-case words, in any script."""

import json
import re
import unicodedata

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"  # kana, Han, Hangul
)
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# `\w` leaves out the vowel marks of Indic scripts.
_RUN = re.compile(rf"[{UNSPACED}]+|\d+|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
_ASCII_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s(?![A-Za-z])|[A-Z]+(?![a-z])|[0-9]+")
_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")
_IDENTIFIER = re.compile(r"\w(?:[\w./-]*\w)?")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_VALUE = re.compile(r"[\d@/]")


def words(text: str) -> list[str]:
    """Lower-case words, with camelCase, snake_case and digits split apart."""
    if text.isascii():  # A fast path that gives the same words.
        return " ".join(_ASCII_WORD.findall(text)).lower().split()
    found = []
    for run in _RUN.findall(normalised(text)):
        if run[1:].islower() or run == run.lower() or run.isupper():
            found.append(run.casefold())
        else:
            found.extend(_split_camel_case(run))
    return found


def normalised(text: str) -> str:
    # In slices, because a long run of combining marks takes quadratic time.
    return "".join(
        unicodedata.normalize("NFKC", text[at : at + 500]) for at in range(0, len(text), 500)
    )


def plain_words(text: str) -> list[str]:
    """The words to learn from logs."""
    return words(_without_values(text))


def plain_tokens(text: str) -> list[str]:
    """The runs of letters, as they were written. Of a value, only those that are not ASCII."""
    if text.isascii():
        return _RUN.findall(_without_values(text))
    return [
        run
        for token in _TOKEN.findall(normalised(text))
        for run in _RUN.findall(token)
        if not (run.isascii() and _VALUE.search(token))
    ]


def _without_values(text: str) -> str:
    """Drop tokens like ids, numbers, emails and paths."""
    if not _VALUE.search(text):
        return text
    return " ".join(token for token in _TOKEN.findall(text) if not _VALUE.search(token))


def unescaped(text: str) -> str:
    """Decode JSON's escapes for other scripts, which many tools write in their results."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def spaced(text: str) -> str:
    """Put spaces round text in a script that has none, so that Latin names in it stand apart."""
    return text if text.isascii() else UNSPACED_RUN.sub(r" \g<0> ", text)


def _split_camel_case(run: str) -> list[str]:
    starts = [0]
    for at in range(1, len(run)):
        ends_acronym = run[at + 1 : at + 2].islower() and run[at + 1 : at + 3] != "s"
        if run[at].isupper() and (run[at - 1].islower() or ends_acronym):
            starts.append(at)
    return [run[a:b].casefold() for a, b in zip(starts, [*starts[1:], None], strict=True)]


def word_count(text: str) -> float:
    """About as many words as the same text has in English."""
    letters = "".join(UNSPACED_RUN.findall(text))
    # A Han character or a Hangul syllable says about twice as much as a kana or a Thai letter.
    unspaced = sum(0.5 if letter >= "\u3400" else 0.25 for letter in letters)
    return len(words(UNSPACED_RUN.sub(" ", text))) + unspaced


def identifiers(text: str) -> list[str]:
    """What may be names. One may be in a script with no spaces, or have such text beside it."""
    forms = dict.fromkeys((text, spaced(text)))
    return list(dict.fromkeys(name for form in forms for name in _IDENTIFIER.findall(form)))


def name_text(name: str) -> str:
    """Turn an identifier into a phrase: "getUser" becomes "get user"."""
    return " ".join(words(name))
