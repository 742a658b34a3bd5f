"""Detect a reply in which the LLM says that it could not do the task."""

import re

from agent_tool_router.solver.errors import SolverError

MARK = "UNSOLVED:"
_MARKED = re.compile(r"^\W{0,9}UNSOLVED\b\W*|\A\W{0,9}(?i:unsolved)\W{0,3}:\W*", re.MULTILINE)
_FIRST_SENTENCE = re.compile(r"(?:\W*(?:I'm |I am )?(?i:sorry)\W+)?.{0,400}?(?:[.!?]\s|\n|$)")
_SUBJECT = r"(?:^\W*|\b(?:I|we|tools?)(?:'m| am| was| were| is| are)? )"
_UNABLE = rf"{_SUBJECT}(?:cannot|can't|unable to|not able to)"
_FAILED = rf"{_SUBJECT}(?:could not|couldn't|failed to|unable to|(?:wasn't|weren't|not) able to)"
_TASK = r"(?:(?:the|this|your) (?:task|request)|this|that|it)"
_DOING = r"(?:do|complete|finish|solve|perform|carry out|fulfill?|accomplish|help(?: you)? with)"
# Not every model writes `MARK`, so the reply's first sentence is checked too.
_GAVE_UP = re.compile(
    rf"(?:{_UNABLE}|{_FAILED}) (?:{_DOING} {_TASK}\b|find (?:an?|any) (?:\w+ )?tool)"
    rf"|\b{_TASK} (?:(?:cannot|can't|could not|couldn't) be (?:done|completed|solved|performed)"
    r"|is (?:not |im)possible (?:with|for me))",
    re.IGNORECASE,
)
# These still count as answers: "I couldn't find any", a draft's "I can't attend", "I can't, but".
_LIKELY_GAVE_UP = re.compile(
    rf"(?:{_FAILED} (?!(?:find|see|detect|spot) an?y?\b)"
    rf"|{_UNABLE} (?:{_DOING}|help|assist|answer|access|reach|retrieve|fetch|get|provide|determine"
    r"|compute|calculate|proceed|continue|run|tell you)\b"
    r"|^\W*(?:I'm |I am )?(?:sorry|unfortunately)\W+(?:but )?I (?:cannot|can't) "
    r"(?!attend|make|come)"
    r"|\bI (?:do not|don't) have (?:access|the ability|a (?:way|tool)|any tool))"
    r"(?!.*\b(?:but|so I (?!can't|cannot|could|was)))",
    re.IGNORECASE,
)
_REASON_CHARS = 2_000


def checked_answer(text: str) -> str:
    """The text, unless it says that the task was not done."""
    if mark := _MARKED.search(text):
        reason = text[: mark.start()] + text[mark.end() :]
    elif _admits_failure(text.strip().replace("\u2019", "'")):
        reason = text
    else:
        return text
    raise SolverError(f"the model could not do the task: {reason.strip()[:_REASON_CHARS]}")


def _admits_failure(text: str) -> bool:
    opening = found[0] if (found := _FIRST_SENTENCE.match(text)) else text[:400]
    return bool(_GAVE_UP.search(opening) or _LIKELY_GAVE_UP.search(opening))
