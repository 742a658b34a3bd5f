"""Split text and identifiers into lower-case words, in any script."""

import re
import unicodedata

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"  # kana, Han, Hangul
)
# `\w` leaves out the vowel marks of Indic scripts.
_RUN = re.compile(rf"[{UNSPACED}]+|\d+|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
_ASCII_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s(?![A-Za-z])|[A-Z]+(?![a-z])|[0-9]+")
_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")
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
    """The words to learn from logs. Tokens like ids, numbers, emails and paths are dropped."""
    return words(" ".join(token for token in _TOKEN.findall(text) if not _VALUE.search(token)))


def _split_camel_case(run: str) -> list[str]:
    starts = [0]
    for at in range(1, len(run)):
        ends_acronym = run[at + 1 : at + 2].islower() and run[at + 1 : at + 3] != "s"
        if run[at].isupper() and (run[at - 1].islower() or ends_acronym):
            starts.append(at)
    return [run[a:b].casefold() for a, b in zip(starts, [*starts[1:], None], strict=True)]


def is_mostly_non_latin(text: str) -> bool:
    """Whether most of a text is in a script that the bundled encoder has hardly seen."""
    letters = "" if text.isascii() else list(filter(str.isalpha, text[:400]))
    return 2 * sum(letter > "\u024f" for letter in letters) > len(letters)


def name_text(name: str) -> str:
    """Turn an identifier into a phrase: "getUser" becomes "get user"."""
    return " ".join(words(name))
