"""Read a notice that a tool is deprecated, and the replacement that it names.

A description also speaks of deprecated parameters, values and other things. To take that for a
notice would send a request to another tool, so any doubt says no.
"""

import inspect
import re
from collections.abc import Iterator

from agent_tool_router.ranking.parameters import parameter_names
from agent_tool_router.tools import Tool

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_ALERT = r"(?:note|notice|warning|important|caution|attention)"
_PART = r"(?:param(?:eter)?|arg(?:ument)?|flag|option|field|value|propert(?:y|ie))s?"
_IS_DEPRECATED = r" (?:is|has been)(?: now)? deprecated\b(?! (?:for|when|with|if|on|only)\b)"
# "force: ...", "- `force` (bool) - ...", ":param force:", a table's row, or a heading like "Args:".
_ENTRY = re.compile(
    rf"(?!\W{{0,9}}(?:{_ALERT}|deprecated)\b)"
    r"(?:[:@]\w|\||[^\w\n]{0,9}[\w.\[\]-]{1,80}[`*'\"?]{0,3}(?: \w{1,12})?"
    r" ?(?:\([^()]{0,80}\))? ?(?::| [-\u2013\u2014] ))",
    re.IGNORECASE,
)
_OPENING_MARK = re.compile(
    rf"\W{{0,9}}(?:{_ALERT}\W{{1,6}})?(?:(?-i:DEPRECATED\b)|deprecated"
    r"(?=\s{0,3}(?:[^\w\s]|$)| (?:use|please|since|as of|in favou?r|in (?:version |v)?\d)))",
    re.IGNORECASE,
)
_CLOSING_MARK = re.compile(
    r"[\[(]deprecated(?:[,;: ][^()\[\]]{0,200})?[\])]\W{0,3}$|[,;-] deprecated\W{0,3}$"
    r"|(?-i:\bDEPRECATED:)",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"(?:(?<!not )(?<!n't )(?<!never )\b(?:use|call|prefer|(?:switch|migrate) to)"
    r"|\b(?:replaced|superseded) (?:by|with)|\bin favou?r of)(?: the)?"
    # A plain word that runs on, as in "use search filters", is no name.
    r"\W{1,4}([\w.-]*\w)\b(?![\w.-]*\w| (?!instead|tool|function|or|for|with|which|to)\w)",
    re.IGNORECASE,
)
_PLAIN_ADVICE = re.compile(
    r"\binstead\b|\b(?:replaced|superseded) (?:by|with)\b|^(?:please )?use \S+$", re.IGNORECASE
)


def is_deprecated(tool: Tool) -> bool:
    return bool(tool.metadata.get("deprecated")) or _notice(tool) is not None


def advised_names(tool: Tool) -> list[str]:
    """What a deprecated tool's notice says to use in its place. Not all need be tools' names."""
    given = tool.metadata.get("deprecated")
    notice = _notice(tool)
    if notice is None and given:
        notice = " ".join(filter(_PLAIN_ADVICE.search, _own_sentences(tool)))
    return _ADVICE.findall(f"{given if isinstance(given, str) else ''}\n{notice or ''}")


def _notice(tool: Tool) -> str | None:
    if "deprecated" not in tool.description.lower():
        return None
    sentences, parameters = list(_own_sentences(tool)), _Parameters(tool)
    name = rf"|(?:^|[`'\"]){re.escape(tool.bare_name)}(?:\(\))?[`'\"]?"
    kinds = r"\bthis (?:mcp |api )?(?:tool|function|endpoint|method|operation|action|command|api)"
    subject = kinds + ("" if tool.bare_name.casefold() in parameters.names else name)
    statement = re.compile(f"(?:{subject}){_IS_DEPRECATED}", re.IGNORECASE)
    for at, sentence in enumerate(sentences):
        before = sentences[at - 1] if at else None
        if statement.search(sentence) or _is_marked(sentence, before, parameters):
            advice = filter(_PLAIN_ADVICE.search, sentences[at + 1 : at + 3])
            return " ".join([sentence, *advice])
    return None


class _Parameters:
    def __init__(self, tool: Tool) -> None:
        self.names = {name.casefold() for name in parameter_names(tool.parameters)}

    def open(self, text: str) -> bool:
        """Whether a text begins with a parameter as its subject."""
        text = text[:200].casefold()
        if re.match(rf"\W*(?:the \S+ |[`'\"]\S+ )?{_PART}\b", text):
            return True
        found = re.match(r"\W*(?:the )?(\w+)(?:[^\w\s]|$| (?:is|are|was|has|and|will|no)\b)", text)
        return found is not None and found[1] in self.names

    def close(self, text: str) -> bool:
        """Whether a text ends on a parameter, in a list or after a word such as "with"."""
        pattern = r"(?:[,:;`'\"] ?|\b(?:with|by|or|and|takes|set|pass|using) )(\w+)\W*$"
        found = re.search(pattern, text[-200:].casefold())
        return self.named_in(text) or (found is not None and found[1] in self.names)

    def named_in(self, text: str) -> bool:
        as_code = re.findall(r"(?:[`'\"]|--|\b(?:set|pass) )(\w+)", text.casefold())
        called = re.search(r"\b(?:param(?:eter)?|argument|flag)s?\b", text, re.IGNORECASE)
        return bool(called) or not self.names.isdisjoint(as_code)


def _is_marked(sentence: str, before: str | None, parameters: _Parameters) -> bool:
    """A bare mark has no subject, so it is about whatever was just spoken of."""
    pronoun = re.match(f"(?:it|this){_IS_DEPRECATED}", sentence, re.IGNORECASE)
    if mark := _OPENING_MARK.match(sentence) or pronoun:
        follows_one = before and (parameters.open(before) or parameters.named_in(before))
        return not (follows_one or parameters.open(sentence[mark.end() :]))
    mark = _CLOSING_MARK.search(sentence) if before is None else None
    return mark is not None and not parameters.close(sentence[: mark.start()])


def _own_sentences(tool: Tool) -> Iterator[str]:
    """The sentences outside the entries for parameters and results. A paragraph ends in ""."""
    names = {name.casefold() for name in parameter_names(tool.parameters)}
    entry_indent, under_heading, started = None, False, False
    for line in inspect.cleandoc(tool.description).splitlines():
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if not text:
            yield ""
        elif under_heading or (entry_indent is not None and indent > entry_indent):
            under_heading = False
        elif text.strip("#*`-: ").casefold() in names:
            entry_indent, under_heading = indent, True
        else:
            entry_indent = None
            for sentence in _SENTENCE_END.split(text):
                if started and _ENTRY.match(sentence):
                    entry_indent = indent
                    break
                started = True
                yield sentence
