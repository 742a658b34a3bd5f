"""What a request's words say about its use as a hint. The word lists are English."""

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.text.words import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_POINTING = _set("it that this those these them one ones again same both instead too")
_EMPTY = _POINTING | _set(
    """yes yeah yep yup y no nope ok okay sure fine good great perfect right correct alright please
    thanks thank you go ahead on do does proceed continue confirm confirmed sounds looks works
    i d s ll m am is would like want let lets us the a and then now so just all of course with for
    me try first second third last other next option what about why not hi hello hey"""
)
_JOINING = _set("and then also afterwards plus")
_SHORT = 4


def stands_alone(request: Trace) -> bool:
    """Whether the query means the same without the conversation, which not every log keeps."""
    said = [word for word in words(request.query) if not word.isdecimal()]
    if request.context or _EMPTY.issuperset(said):
        return False
    # In a longer opening message, "it" is likely to mean something in that message.
    return _POINTING.isdisjoint(said) or (len(said) > _SHORT and not request.history)


def asks_for_several(query: str) -> bool:
    return not _JOINING.isdisjoint(words(query))
