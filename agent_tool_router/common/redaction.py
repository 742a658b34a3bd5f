"""Replace secrets in text, in each spelling that a server or a traceback may give them."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus

_NEVER = "(?!)"


class Redactor:
    """`labels` maps each secret to the text that replaces it."""

    def __init__(self, labels: Mapping[str, str], *, in_base64: bool = True) -> None:
        self._labels = {
            form: label
            for secret, label in labels.items()
            for form in _spellings(secret, in_base64)
        }
        # Longest first, since one secret may begin with another.
        pattern = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        self._pattern = re.compile(pattern or _NEVER)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._labels[found[0]], text)


def _spellings(secret: str, in_base64: bool) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    yield from (secret, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(secret)[1:-1])
    for ensure_ascii in (True, False):
        in_json = json.dumps(secret, ensure_ascii=ensure_ascii)[1:-1]
        yield from (in_json, in_json.replace("/", "\\/"))
    # Basic authentication encodes the secret after a user name of any length.
    for start in range(3 if in_base64 else 0):
        if len(whole := raw[start : start + (len(raw) - start) // 3 * 3]) >= 6:
            yield base64.b64encode(whole).decode()
