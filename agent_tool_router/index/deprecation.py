"""Detect that a tool is deprecated, and find the replacement that its notice names.

Descriptions also mention deprecated parameters and values. Mistaking one of those for a notice
would send requests to the wrong tool, so a doubtful case counts as not deprecated.
"""

import inspect
import re
from collections.abc import Iterator

from agent_tool_router.tools import Tool
from agent_tool_router.tools.parameters import parameter_names

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_ALERT = r"(?:note|notice|warning|important|caution|attention)"
_PART = r"(?:param(?:eter)?|arg(?:ument)?|flag|option|field|value|propert(?:y|ie))s?"
_IS_DEPRECATED = r" (?:is|has been)(?: now)? deprecated\b(?! (?:for|when|with|if|on|only)\b)"
# The start of a parameter's entry: "force: ...", "- `force` (bool) - ...", ":param force:", a table
# row, or a heading like "Args:".
_ENTRY = re.compile(
    rf"(?!\W{{0,9}}(?:{_ALERT}|deprecat(?:ed|ion))\b)"
    r"(?:[:@]\w|\||[^\w\n]{0,9}[\w.\[\]-]{1,80}[`*'\"?]{0,3}(?: \w{1,12})?"
    r" ?(?:\([^()]{0,80}\))? ?(?::| [-\u2013\u2014] ))",
    re.IGNORECASE,
)
_OPENING_MARK = re.compile(
    rf"\W{{0,9}}(?:{_ALERT}\W{{1,6}})?(?:(?-i:DEPRECATED\b)|deprecation {_ALERT}|deprecated"
    r"(?=\s{0,3}(?:[^\w\s]|$)| (?:use|please|alias|since|as of|in favou?r|in (?:version |v)?\d)))",
    re.IGNORECASE,
)
_CLOSING_MARK = re.compile(
    r"[\[(]deprecated(?:[,;: ][^()\[\]]{0,200})?[\])]\W{0,3}$|[,;-] deprecated\W{0,3}$"
    r"|(?-i:\bDEPRECATED:)",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"(?:(?<!not )(?<!n't )(?<!never )\b(?:use|call|prefer|(?:switch|migrate|renamed|moved) to)"
    r"|\b(?:replaced|superseded) (?:by|with)|\bin favou?r of|\balias (?:for|of)|(?<=, )see)"
    r"(?: the)?(?: new| newer)?(?: tool| function)?(?: \{@link)?"
    r"(\W{1,4})([\w.-]*\w)\b(?![\w.-]*\w)(?=( (?!instead|tool|function|or|for|with|which|to)\w)?)",
    re.IGNORECASE,
)
_LOOKS_LIKE_CODE = re.compile(r"[`'\"_]|[a-z][A-Z]|\w-\w")
_PLAIN_ADVICE = re.compile(
    r"\binstead\b|\b(?:replaced|superseded) (?:by|with)\b|^(?:please )?use \S+$", re.IGNORECASE
)
_OPENS_WITH_ADVICE = re.compile(r"(?:please )?(?:use|prefer) ", re.IGNORECASE)
_SPHINX_ROLE = re.compile(r"(?::\w{1,9}){1,2}:(?=`)")
# After a preposition, the tool is not the subject: "the v1 mode of this tool is deprecated".
_NOT_AFTER = "".join(
    rf"(?<!\b{word} )(?<!\b{word} `)"
    for word in ("of", "to", "through", "in", "via", "with", "on", "for", "from", "by")
)
_VERSION = re.compile(r"\W*(?:(?:since|in|as of) )?(?:version |v)?\d[\w.]*", re.IGNORECASE)
_WRAPPED = re.compile(r"(?<=[a-z,])[ \t]*\n[ \t]*(?=[a-z`])(?!\S{1,80} \(|[^\n]{0,99}?(?::| - ))")


def is_deprecated(tool: Tool) -> bool:
    return bool(tool.metadata.get("deprecated")) or _notice(tool) is not None


def advised_names(tool: Tool) -> list[str]:
    """The names that a deprecation notice says to use instead. Some may not be real tools."""
    given = tool.metadata.get("deprecated")
    notice = _notice(tool)
    if notice is None and given:
        notice = " ".join(filter(_PLAIN_ADVICE.search, _tool_sentences(tool)))
    found = _ADVICE.findall(f"{given if isinstance(given, str) else ''}\n{notice or ''}")
    # A plain word followed by more words, as in "use search filters", is not a tool name.
    return [n for quote, n, runs_on in found if not runs_on or _LOOKS_LIKE_CODE.search(quote + n)]


def _notice(tool: Tool) -> str | None:
    """The sentence that deprecates the tool itself, with any advice after it; or None."""
    if "deprecat" not in tool.description.lower():
        return None
    sentences, parameters = list(_tool_sentences(tool)), _Parameters(tool)
    name = rf"|(?:^|[`'\"]){re.escape(tool.bare_name)}(?:\(\))?[`'\"]?"
    kinds = r"\bthis (?:mcp |api )?(?:tool|function|endpoint|method|operation|action|command|api)"
    subject = kinds + ("" if tool.bare_name.casefold() in parameters.names else name)
    statement = re.compile(f"{_NOT_AFTER}(?:{subject}){_IS_DEPRECATED}", re.IGNORECASE)
    for at, sentence in enumerate(sentences):
        after = sentences[at + 1 : at + 3]
        before = sentences[max(at - 2, 0) : at]
        if statement.search(sentence) or _is_marked(sentence, before, after, parameters):
            advice = [
                text
                for distance, text in enumerate(after)
                if _PLAIN_ADVICE.search(text) or (not distance and _OPENS_WITH_ADVICE.match(text))
            ]
            return " ".join([sentence, *advice])
    return None


class _Parameters:
    """Tells whether a piece of a description is about one of the tool's parameters."""

    def __init__(self, tool: Tool) -> None:
        self.names = {name.casefold() for name in parameter_names(tool.parameters)}

    def starts(self, text: str) -> bool:
        """Whether a text begins with a parameter as its subject."""
        text = text[:200].casefold()
        if re.match(rf"\W*(?:(?:passing|setting) |(?:the \S+ |[`'\"]\S+ )?{_PART}\b)", text):
            return True
        found = re.match(r"\W*(?:the )?(\w+)(?:[^\w\s]|$| (?:is|are|was|has|and|will|no)\b)", text)
        return found is not None and found[1] in self.names

    def ends(self, text: str) -> bool:
        """Whether a text ends on a parameter, in a list or after a word such as "with"."""
        pattern = r"(?:[,:;`'\"] ?|\b(?:with|by|or|and|takes|set|pass|using) )(\w+)\W*$"
        found = re.search(pattern, text[-200:].casefold())
        return self.named_in(text) or (found is not None and found[1] in self.names)

    def named_in(self, text: str) -> bool:
        pattern = r"(?:[`'\"]|--|\b(?:set(?:ting)?|pass(?:ing)?|use) |\b(?=\w+=))(\w+)"
        as_code = re.findall(pattern, text.casefold())
        called = re.search(r"\b(?:param(?:eter)?|argument|flag)s?\b", text, re.IGNORECASE)
        return bool(called) or not self.names.isdisjoint(as_code)


def _is_marked(sentence: str, before: list[str], after: list[str], parameters: _Parameters) -> bool:
    """Whether a marker such as "Deprecated:" applies to the tool, not to a nearby parameter."""
    follows_summary, last = len(before) < 2, "".join(before[-1:])
    pronoun = follows_summary and re.match(f"(?:it|this){_IS_DEPRECATED}", sentence, re.IGNORECASE)
    if mark := _OPENING_MARK.match(sentence) or pronoun:
        rest = sentence[mark.end() :]
        rest = rest[version.end() :] if (version := _VERSION.match(rest)) else rest
        subject = rest if re.search(r"\w", rest) else "".join(after[:1])
        # The opening summary is about the tool, even if it quotes a parameter.
        quotes_parameter = parameters.named_in(last) or re.search(r"(?<!\w)['\"`]\w", last)
        follows_parameter = parameters.starts(last) or (quotes_parameter and not follows_summary)
        return not (follows_parameter or parameters.starts(subject))
    closing = None if before else _CLOSING_MARK.search(sentence)
    return closing is not None and not parameters.ends(sentence[: closing.start()])


def _tool_sentences(tool: Tool) -> Iterator[str]:
    """Yield the sentences outside parameter and result entries, and "" after each paragraph."""
    names = {name.casefold() for name in parameter_names(tool.parameters)}
    entry_indent, under_heading, in_field, started = None, False, False, False
    lines = _WRAPPED.sub(" ", _SPHINX_ROLE.sub("", inspect.cleandoc(tool.description))).splitlines()
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        in_field &= not text.lower().startswith(("@deprecated", ":deprecated", ".. deprecated"))
        if not text:
            in_field = False
            yield ""
        elif in_field or under_heading or (entry_indent is not None and indent > entry_indent):
            under_heading = False
        elif (
            text.endswith(":")
            and _ENTRY.match(next_line.strip())
            and _first_word(next_line) in names
        ):
            yield ""  # A heading over parameters, which may be "Deprecated:".
        elif text.strip("#*`-: ").casefold() in names:
            entry_indent, under_heading = indent, True
        else:
            entry_indent = None
            for sentence in _SENTENCE_END.split(text):
                if started and _ENTRY.match(sentence):
                    # A parameter's entry runs to the end of its paragraph.
                    in_field = sentence[0] in ":@" or _first_word(sentence) in names
                    entry_indent = indent
                    break
                started = True
                yield sentence


def _first_word(text: str) -> str:
    return "".join(re.findall(r"\w+", text[:200])[:1]).casefold()
