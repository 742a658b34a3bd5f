"""Read a conversation as the points at which the model is asked, and so is offered tools."""

import hashlib
from dataclasses import dataclass

from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.conversations.content import within_limit
from agent_tool_router.conversations.state import AgentState
from agent_tool_router.selector.costs import CHARS_PER_TOKEN
from agent_tool_router.selector.deferred import referenced_names
from agent_tool_router.selector.search_tool import SEARCH_TOOL, found_names

# These bound the work for a long conversation that is not cached. The offer is rebuilt at the first
# message after every _RESTART_STEPS steps. After _RANKED_STEPS steps, a turn is ranked again only
# when it calls a tool for the first time.
_RESTART_STEPS, _RANKED_STEPS = 64, 32
_CONTEXT_MESSAGES, _HISTORY_CALLS = 16, 64
_MESSAGE_CHARS = 20_000


@dataclass(slots=True)
class OfferPoint:
    """A point after a user's message, or after a group of calls."""

    digest: bytes
    choice_key: bytes
    """A digest without the system prompt and results, which may change between requests."""
    messages: int
    calls: int
    """`messages` and `calls` count the user messages and history entries up to this point."""
    prompt_tokens: int
    turn: int
    restart: int
    """The indexes of the points where this turn began, and where the offer was last rebuilt."""
    kept: list[str]
    """The tools that were just called or found."""
    ranked: bool
    state: AgentState

    @property
    def new_turn(self) -> bool:
        return not self.kept


def clipped(text: str) -> str:
    return within_limit(text.strip(), _MESSAGE_CHARS)


def loaded_by(call: Call) -> list[str]:
    """The tools that a call's result makes available, if it is a search of any kind."""
    listed = found_names(call.result) if call.name == SEARCH_TOOL.name else []
    return listed + referenced_names(call)


class OfferPoints:
    def __init__(self, conversation: Conversation) -> None:
        self.messages: list[str] = []
        self.history: list[str] = []
        self.steps: list[OfferPoint] = []
        self.first = 0
        """The index in `steps` of the first request: the first message that the agent answered."""
        self._whole, self._lasting = (hashlib.blake2b(digest_size=16) for _ in range(2))
        self._turn = self._restart = self._chars = 0
        answered = False
        for turn in conversation.turns:
            if turn.query:
                self._add_message(turn)
                self.first = self.first if answered else self._turn
                answered = answered or turn.replied or bool(turn.groups)
            self._add_groups(turn)

    def query(self, step: OfferPoint) -> str:
        return self.messages[step.messages - 1]

    def request(self, step: OfferPoint) -> tuple[str, list[str], list[str]]:
        """The query, the context and the history as they were at a step."""
        *context, query = self.messages[
            max(step.messages - 1 - _CONTEXT_MESSAGES, 0) : step.messages
        ]
        return query, context, self.history[max(step.calls - _HISTORY_CALLS, 0) : step.calls]

    def _add_message(self, turn: Turn) -> None:
        self._turn = len(self.steps)
        if not self.messages or self._turn // _RESTART_STEPS > self._restart // _RESTART_STEPS:
            self._restart = self._turn
        self.messages.append(clipped(turn.query))
        self._chars += len(turn.query)
        self._add(self.messages[-1], [], True, turn.state_after(0))

    def _add_groups(self, turn: Turn) -> None:
        seen: set[str] = set()
        for number, group in enumerate(turn.groups):
            kept, done = [], []
            for call in group:
                found = loaded_by(call)
                kept += [call.name, *found]
                if not (found or call.failed or call.built_in):
                    done.append(call.name)
                self._chars += 0 if call.built_in else len(call.result or "")
            self.history += done
            # A failed call is ranked after too, since its error may say what to do instead.
            informs = bool(done) or any(call.failed for call in group)
            ranked = informs and (number < _RANKED_STEPS or not seen.issuperset(done))
            seen.update(done)
            self._add(repr((kept, done)), kept, ranked, turn.state_after(number + 1))

    def _add(self, text: str, kept: list[str], ranked: bool, state: AgentState) -> None:
        if not self.steps or state.assistant != self.steps[-1].state.assistant:
            self._chars += len(state.assistant)
        sizes = len(self.messages), len(self.history)
        tokens = (self._chars + len(state.system)) // CHARS_PER_TOKEN
        self._lasting.update(_joined(str(sizes), text, state.assistant))
        self._whole.update(
            self._lasting.digest() + _joined(str(tokens), state.system, *state.results)
        )
        keys, starts = (self._whole.digest(), self._lasting.digest()), (self._turn, self._restart)
        self.steps.append(OfferPoint(*keys, *sizes, tokens, *starts, kept, ranked, state))


def _joined(*texts: str) -> bytes:
    return f"{list(map(len, texts))}{''.join(texts)}".encode(errors="surrogatepass")
