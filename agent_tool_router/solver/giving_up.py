"""Tell an answer from the LLM's word that it could not do the task."""

import re

from agent_tool_router.solver.errors import SolverError

MARK = "UNSOLVED:"
_MARKED = re.compile(r"^\W{0,9}(?:UNSOLVED\b|(?i:unsolved)\W{0,3}:)\W*", re.MULTILINE)
# Not every model writes the mark. To have found nothing is an answer, and so is "I can't, but".
_ADMISSION = re.compile(
    r"\W*(?:(?:I'm |I am )?(?:sorry|afraid)\W*(?:but )?|I apologi[sz]e\W*(?:but )?"
    r"|unfortunately\W*)?"
    r"(?:I|we|(?:the|these|my) (?:\w+ )?tools?|(?:the|this|your) (?:task|request))"
    r"(?:'m| am| was| were| is| are)? (?:cannot|can't|could not|couldn't|unable to|failed to"
    r"|(?:not|wasn't|weren't) able to) (?!(?:find|see|detect) any)"
    r"(?![^.\n]*\b(?:but|so I)\b)",
    re.IGNORECASE,
)
_REASON_CHARS = 2_000


def checked_answer(text: str) -> str:
    """The text, unless it says that the task was not done."""
    if mark := _MARKED.search(text):
        reason = text[: mark.start()] + text[mark.end() :]
    elif _ADMISSION.match(text.replace("\u2019", "'")):
        reason = text
    else:
        return text
    raise SolverError(f"the model could not do the task: {reason.strip()[:_REASON_CHARS]}")
