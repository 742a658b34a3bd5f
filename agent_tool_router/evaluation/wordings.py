"""What a request's words say about its use as a hint."""

import functools

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.router import Router
from agent_tool_router.text.clauses import clause_spans
from agent_tool_router.text.words import word_count, words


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
    # The lists are English. In another language, any short message may be a "yes please".
    if not _is_english(request.query):
        return word_count(request.query) > _SHORT and not request.history
    # In a longer opening message, "it" is likely to mean something in that message.
    return _POINTING.isdisjoint(said) or (len(said) > _SHORT and not request.history)


def asks_for_several(query: str) -> bool:
    if not _is_english(query):
        return bool(clause_spans(query))
    return not _JOINING.isdisjoint(words(query))


def _is_english(text: str) -> bool:
    return _encoder().reads_as_english(text)


@functools.cache
def _encoder() -> Encoder:
    return Router.from_tools([]).encoder
