"""What OpenAI and Anthropic refuse about tools, for the scripted model in `llm_server`.

A rule that depends on the model applies only to a name that reads as a Claude or an OpenAI model.
Any other name, such as "scripted", has every feature and does not think.
"""

import hashlib
import itertools
import json
import re

BINDING_BETA = "thinking-binding-controls-2026-08-01"
TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
THOUGHT = "Let me think."
UNSEEN = {"type": "item_reference"}
"""Stands for the part of a Responses history that the server was never sent."""


class Refusal(Exception):
    """An HTTP 400."""

    def __init__(self, message, param=None, code=None):
        super().__init__(message)
        self.param, self.code = param, code

    def body(self, api):
        error = {"type": "invalid_request_error", "message": str(self)}
        if api == "messages":
            return {"type": "error", "error": error}
        return {"error": error | {"param": self.param, "code": self.code}}


def check(request):
    """Raise a `Refusal` for the first rule that the request breaks."""
    for rule in _RULES[request.api]:
        rule(request)


# Models


def _claude(request):
    """The family and the version, in the spelling of Anthropic, a cloud or OpenRouter."""
    model = request.body.get("model") or ""
    if re.search(r"claude-3\b", model):
        return "", (3, 0)
    # One digit only, because a date may follow the major version.
    found = re.search(r"claude-([a-z]+)-(\d)(?:[-.](\d)(?!\d))?", model)
    return found and (found[1], (int(found[2]), int(found[3] or 0)))


def _claude_from(request, version, **by_family):
    """Whether the model is this version or later. None if it is no Claude."""
    model = _claude(request)
    return model and model[1] >= by_family.get(model[0], version)


def _gpt_before(request, version):
    model = (request.body.get("model") or "").rpartition("/")[2]
    if found := re.match(r"gpt-(\d)(?:\.(\d))?", model):
        return (int(found[1]), int(found[2] or 0)) < version
    return bool(re.match(r"o\d\b", model))


def _binds(request):
    return _claude_from(request, (5, 5), fable=(5, 1), mythos=(5, 2))


# Reading a request


def _dicts(value):
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _blocks(holder):
    content = holder.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else _dicts(content)


def _betas(request):
    return {beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",")}


def _name(tool):
    return tool.get("function", tool).get("name") or tool.get("type")


def _deferred(tool):
    return bool(tool.get("defer_loading") or tool.get("function", {}).get("defer_loading"))


def _members(tools):
    """Each tool, with namespaces opened, and the name of its namespace or None."""
    for tool in _dicts(tools):
        if tool.get("type") == "namespace":
            yield from ((member, tool.get("name")) for member in _dicts(tool.get("tools")))
        else:
            yield tool, None


def _references(block):
    """The names that a block of Messages loads, from the client's search or Anthropic's."""
    if block.get("type") == "tool_search_tool_result":
        inner = _dicts(block["content"].get("tool_references"))
    else:
        inner = _blocks(block) if block.get("type") == "tool_result" else []
    return [part.get("tool_name") for part in inner if part.get("type") == "tool_reference"]


def _changed_tool(block):
    """The name in a `tool_addition` or a `tool_removal`. None for any other block."""
    if block.get("type") not in ("tool_addition", "tool_removal"):
        return None
    return _name(block["tool"].get("definition", block["tool"]))


def _brought(item):
    """The tools that an item of Responses defines, as `_members` gives them."""
    brings = item.get("type") in ("tool_search_output", "additional_tools")
    return list(_members(item.get("tools"))) if brings else []


def history(request):
    """The messages or items, after those that the server holds for the request."""
    return [*request.earlier, *_dicts(request.messages)]


def loaded_names(request):
    return [_name(tool) for tool, _ in _members(request.tools) if not _deferred(tool)]


def callable_names(request):
    names = loaded_names(request)
    for item in history(request):
        found = item.get("type") == "tool_search_output"
        names += [_name(tool) for tool, _ in _brought(item) if found or not _deferred(tool)]
        for block in _blocks(item) if request.api == "messages" else ():
            names += _references(block)
            if block.get("type") == "tool_removal":
                names = [name for name in names if name != _changed_tool(block)]
            elif _changed_tool(block) and not _deferred(block["tool"].get("definition", {})):
                names.append(_changed_tool(block))
    return list(dict.fromkeys(names))


def namespace_of(name, tools, items):
    """The namespace of a call in Responses, or None for the default one.

    A lone function that is deferred, or that an item brought, is a namespace of its own.
    """
    spaces = [
        space or (name if _deferred(tool) else None)
        for tool, space in _members(tools)
        if _name(tool) == name
    ]
    spaces += [space or name for i in items for tool, space in _brought(i) if _name(tool) == name]
    return spaces[0] if spaces and None not in spaces else None


# Thinking that is bound to what came before it


def _plain(block):
    """A block or a tool, without what the prefix check ignores."""
    plain = {k: v for k, v in block.items() if k != "cache_control" and v is not None}
    if plain.get("type") == "text":
        plain["text"] = plain.get("text", "").strip()
    if plain.get("type") == "tool_result":
        plain["content"] = _plain_blocks(_blocks(block))
    return plain


def _plain_blocks(blocks):
    return [block for block in map(_plain, blocks) if block != {"type": "text", "text": ""}]


def _as_anthropic_blocks(message):
    """What a gateway makes of a Chat message."""
    if message.get("role") == "tool":
        result = {"tool_use_id": message.get("tool_call_id"), "content": message.get("content")}
        return [{"type": "tool_result"} | result]
    blocks = [
        {"type": "thinking", "thinking": detail.get("text"), "signature": detail["signature"]}
        for detail in _dicts(message.get("reasoning_details"))
        if detail.get("signature")
    ]
    blocks += _blocks(message)
    for made in _dicts(message.get("tool_calls")):
        arguments = made.get("function", {}).get("arguments")
        try:
            arguments = json.loads(arguments)
        except (TypeError, ValueError):
            arguments = str(arguments)
        blocks.append({"id": made.get("id"), "name": _name(made), "input": arguments})
    return blocks


def _digest(value):
    # Floats throughout, because 1 and 1.0 are the same to the check.
    text = json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _prefix(request, before):
    """Digests of what a thinking block is bound to. `before` has (role, block) pairs."""
    named = {name for _, block in before for name in (*_references(block), _changed_tool(block))}
    tools = [t for t in _dicts(request.tools) if not _deferred(t) or _name(t) in named]
    return {
        "system": _digest(_plain_blocks(_blocks({"content": request.body.get("system")}))),
        "tools": _digest({_name(t): _plain(t) | {"defer_loading": _deferred(t)} for t in tools}),
        "messages": _digest(before),
    }


def _replay(request):
    """The stale thinking blocks as {path: what changed}, and what a new block is bound to."""
    read = _blocks if request.api == "messages" else _as_anthropic_blocks
    stale, before, last_kept = {}, [], "0"
    for at, message in enumerate(history(request)):
        for index, block in enumerate(read(message)):
            if block.get("type") != "thinking":
                before += [(message.get("role"), plain) for plain in _plain_blocks([block])]
                continue
            path = f"messages.{at}.content.{index}"
            number, follows, *digests = _read_signature(block, path)
            now = _prefix(request, before)
            changed = [part for part, then in zip(now, digests, strict=True) if now[part] != then]
            # The oldest block may have lost its predecessors. No other may.
            if last_kept not in ("0", follows):
                changed.append("earlier thinking")
            if changed:
                stale[path] = ", ".join(changed)
            else:
                last_kept = number
    return stale, [last_kept, *_prefix(request, before).values()]


def _read_signature(block, path):
    fields = (block.get("signature") or "").split("/")
    if len(fields) != 5:
        raise Refusal(f"{path}: Invalid `signature` in `thinking` block")
    if block.get("thinking") != THOUGHT:
        raise Refusal(f"{path}: `thinking` or `redacted_thinking` blocks cannot be modified.")
    return fields


def signature(request, number):
    """For the thinking block of reply `number`. None if the model does not bind."""
    return "/".join([str(number), *_replay(request)[1]]) if _binds(request) else None


def input_transformations(request):
    """The report of dropped blocks. None unless the beta header asks for it."""
    if BINDING_BETA not in _betas(request):
        return None
    dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
    return [dropped | {"path": path} for path in (_replay(request)[0] if _binds(request) else ())]


def _thinking_is_bound(request):
    thinking = (request.body.get("thinking") or {}) if request.api == "messages" else {}
    if "block_binding" in thinking and BINDING_BETA not in _betas(request):
        raise Refusal(
            f"thinking.{thinking.get('type')}.block_binding: Extra inputs are not permitted"
        )
    stale = _replay(request)[0] if _binds(request) else {}
    behavior = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior")
    if stale and behavior != "drop_block":
        path, changed = next(iter(stale.items()))
        raise Refusal(
            f"{path}: Invalid `signature` in `thinking` block. The block is bound to a different "
            f"conversation. Changed: {changed}."
        )


# Anthropic Messages


def _anthropic_tools(request):
    tools = _dicts(request.tools)
    for at, tool in enumerate(tools):
        if tool.get("type") not in (None, "custom"):
            continue
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool.get("name") or ""):
            raise Refusal(
                f"tools.{at}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
            )
        if "input_schema" not in tool:
            raise Refusal(f"tools.{at}.custom.input_schema: Field required")
        if {"oneOf", "allOf", "anyOf"} & set(tool["input_schema"]):
            raise Refusal(
                f"tools.{at}.custom.input_schema: input_schema does not support oneOf, allOf, or "
                "anyOf at the top level"
            )
    names = [tool["name"] for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        raise Refusal("tools: Tool names must be unique.")


def _anthropic_deferral(request):
    tools = _dicts(request.tools)
    deferred = [tool for tool in tools if _deferred(tool)]
    searches = any((tool.get("type") or "").startswith("tool_search_tool") for tool in tools)
    refers = any(_references(b) for message in history(request) for b in _blocks(message))
    if (deferred or searches or refers) and _claude_from(request, (4, 5)) is False:
        raise Refusal(
            f"'{request.body['model']}' does not support tool_reference blocks or defer_loading."
        )
    if tools and len(deferred) == len(tools):
        raise Refusal(
            "At least one tool must have defer_loading=false. All tools cannot be deferred."
        )
    if len(deferred) > 10_000:
        raise Refusal("tools: At most 10000 tools may have defer_loading=true.")
    if any(tool.get("cache_control") for tool in deferred):
        raise Refusal("Tools with defer_loading cannot use prompt caching.")


def _anthropic_references(request):
    known = {_name(tool) for tool in _dicts(request.tools)}
    for block in (block for message in history(request) for block in _blocks(message)):
        names = _references(block)
        if block.get("type") == "tool_result" and 0 < len(names) < len(_blocks(block)):
            raise Refusal(
                "Tool definitions/code execution functions cannot be mixed with other content"
            )
        if unknown := [name for name in names if name not in known]:
            raise Refusal(f"Tool reference '{unknown[0]}' not found in available tools")
        name = _changed_tool(block)
        if name and "definition" in block["tool"]:
            known.add(name)
        elif name and block["tool"].get("type") == "tool_reference" and name not in known:
            raise Refusal(f"tool_addition/tool_removal references unknown tool '{name}'")


def _turns(request):
    """(index, role, blocks), with neighbours of one role joined, as Anthropic joins them."""
    turns = []
    for role, run in itertools.groupby(enumerate(history(request)), lambda m: m[1].get("role")):
        run = list(run)
        turns.append((run[0][0], role, [b for _, message in run for b in _blocks(message)]))
    return turns


def _anthropic_tool_changes(request):
    turns = _turns(request)
    roles = [None, *(role for _, role, _ in turns), "assistant"]
    for place, (at, _, blocks) in enumerate(turns):
        for block in filter(_changed_tool, blocks):
            if _claude_from(request, (5, 5), opus=(4, 8), fable=(5, 0), mythos=(5, 0)) is False:
                raise Refusal("tool_addition/tool_removal is not supported on this model")
            beta = INLINE_TOOLS_BETA if "definition" in block["tool"] else TOOL_CHANGES_BETA
            if not {beta, INLINE_TOOLS_BETA} & _betas(request):
                raise Refusal(f"messages.{at}: this {block['type']} requires the beta {beta}")
            if roles[place : place + 3] != ["user", "system", "assistant"]:
                raise Refusal(
                    f"messages.{at}: {block['type']} belongs in a system message that follows a "
                    "user message, and that is last or precedes an assistant message"
                )


def _anthropic_results(request):
    def is_result(block):
        return block.get("type") == "tool_result"

    asked, asked_at = [], None
    for at, _, blocks in [*_turns(request), (None, "user", [])]:
        answered = [block.get("tool_use_id") for block in filter(is_result, blocks)]
        if orphans := [id_ for id_ in answered if id_ not in asked]:
            raise Refusal(
                f"messages.{at}: unexpected `tool_use_id` found in `tool_result` blocks: "
                f"{orphans[0]}."
            )
        if len(set(answered)) < len(answered):
            raise Refusal(f"messages.{at}: each tool_use must have a single result.")
        leading = [block.get("tool_use_id") for block in itertools.takewhile(is_result, blocks)]
        if missing := [id_ for id_ in asked if id_ not in leading]:
            raise Refusal(
                f"messages.{asked_at}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(missing)}."
            )
        asked, asked_at = [b.get("id") for b in blocks if b.get("type") == "tool_use"], at


def _anthropic_choice(request):
    choice = request.body.get("tool_choice") or {}
    if choice.get("type") in (None, "none"):
        return
    if not request.tools:
        raise Refusal("tool_choice may only be specified while providing tools.")
    if choice["type"] == "auto":
        return
    # Haiku 5.5 binds its thinking and can still be forced.
    if _claude_from(request, (5, 5), fable=(5, 1), mythos=(5, 1), haiku=(9, 9)):
        raise Refusal('tool_choice: type "tool" and "any" are not supported for this model.')
    if (request.body.get("thinking") or {}).get("type") == "enabled":
        raise Refusal("Thinking may not be enabled when tool_choice forces tool use.")
    known = [*map(_name, _dicts(request.tools)), *callable_names(request)]
    if choice["type"] == "tool" and choice.get("name") not in known:
        raise Refusal(f"Tool '{choice.get('name')}' not found in provided tools")


# OpenAI Chat


def _openai_name(name, param, longest):
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", name or ""):
        pattern = "string does not match pattern '^[a-zA-Z0-9_-]+$'"
        raise Refusal(f"Invalid '{param}': {pattern}.", param, "invalid_value")
    if len(name) > longest:
        raise Refusal(
            f"Invalid '{param}': string too long. Expected a string with maximum length "
            f"{longest}, but got a string with length {len(name)} instead.",
            param,
            "string_above_max_length",
        )


def _forced_functions(request):
    """The functions that `tool_choice` names, alone or as `allowed_tools`."""
    choice = request.body.get("tool_choice")
    if not isinstance(choice, dict):
        return []
    named = [choice, *_dicts(choice.get("allowed_tools", choice).get("tools"))]
    return [_name(tool) for tool in named if tool.get("type") == "function"]


def _chat_tools(request):
    if request.body.get("tools") == []:
        message = "Invalid 'tools': empty array. Expected an array with minimum length 1."
        raise Refusal(message, "tools", "empty_array")
    # The two limits are OpenAI's own. A gateway to Claude speaks Chat without them.
    if len(request.tools) > 128 and not _claude(request):
        raise Refusal(
            "Invalid 'tools': array too long. Expected an array with maximum length 128, but got "
            f"an array with length {len(request.tools)} instead.",
            "tools",
            "array_above_max_length",
        )
    for at, tool in enumerate(_dicts(request.tools)):
        if "function" in tool:
            longest = 128 if _claude(request) else 64
            _openai_name(tool["function"].get("name"), f"tools[{at}].function.name", longest)


def _chat_choice(request):
    for option in ("tool_choice", "parallel_tool_calls"):
        if request.body.get(option) is not None and not request.tools:
            reason = f"'{option}' is only allowed when 'tools' are specified."
            raise Refusal(f"Invalid value for '{option}': {reason}", option)
    for name in _forced_functions(request):
        if name not in map(_name, _dicts(request.tools)):
            reason = f"no function named '{name}' was specified in the 'tools' parameter."
            raise Refusal(f"Invalid value for 'tool_choice': {reason}", "tool_choice")


def _chat_results(request):
    asked, answered = [], set()
    for at, message in enumerate([*history(request), {"role": "user"}]):
        if message.get("role") == "tool":
            if message.get("tool_call_id") not in asked:
                raise Refusal(
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceding message with 'tool_calls'.",
                    f"messages.[{at}].role",
                )
            answered.add(message["tool_call_id"])
            continue
        if missing := [id_ for id_ in asked if id_ not in answered]:
            raise Refusal(
                "An assistant message with 'tool_calls' must be followed by tool messages. The "
                f"following tool_call_ids did not have response messages: {', '.join(missing)}",
                "messages",
            )
        asked, answered = [made.get("id") for made in _dicts(message.get("tool_calls"))], set()


# OpenAI Responses


def _responses_tools(request):
    for at, declared in enumerate(_dicts(request.tools)):
        for index, (tool, space) in enumerate(_members([declared])):
            place = f"tools[{at}].tools[{index}]" if space else f"tools[{at}]"
            if tool.get("type") == "function":
                _openai_name(tool.get("name"), f"{place}.name", 128)
    for at, item in enumerate(_dicts(request.messages)):
        if item.get("type") == "additional_tools" and item.get("role") != "developer":
            param = f"input[{at}].role"
            raise Refusal(f"Invalid '{param}': additional_tools takes only 'developer'.", param)


def _responses_search(request):
    tools = [tool for tool, _ in _members(request.tools)]
    searches = [tool for tool in tools if tool.get("type") == "tool_search"]
    deferred = any(map(_deferred, tools))
    if deferred and not searches:
        message = "Invalid Value: 'tools.defer_loading'. Deferred tools require tools.tool_search."
        raise Refusal(message, "tools.defer_loading")
    model = request.body.get("model") or ""
    for search in searches:
        if _gpt_before(request, (5, 4)) or "gpt-5.4-nano" in model:
            raise Refusal(f"Tool 'tool_search' is not supported with {model}.", "tools")
        if search.get("execution") == "client" and search.get("description") is None:
            raise Refusal("A tool_search that the client executes needs a description.", "tools")
        # A client's search may return tools that the request does not declare.
        if search.get("execution") != "client" and not deferred:
            reason = "tools.tool_search requires at least one deferred tool."
            raise Refusal(f"Invalid Value: 'tools.tool_search'. {reason}", "tools.tool_search")


def _responses_choice(request):
    known = [_name(tool) for tool, _ in _members(request.tools)]
    known += [f"{space}.{_name(tool)}" for tool, space in _members(request.tools) if space]
    for item in history(request):
        if item.get("type") != "additional_tools" or not _gpt_before(request, (5, 6)):
            known += [_name(tool) for tool, _ in _brought(item)]
    for name in _forced_functions(request):
        if name not in known:
            raise Refusal(f"Tool choice '{name}' not found in 'tools' parameter.", "tool_choice")


def _responses_results(request):
    items = history(request)
    whole = not any(item.get("type") == UNSEEN["type"] for item in items)
    pairs = {"function_call": "function_call_output", "tool_search_call": "tool_search_output"}
    for asking, answering in pairs.items():
        asked, answered = [], set()
        for item in items:
            # A hosted search has no call_id.
            if (id_ := item.get("call_id")) and item.get("type") == asking:
                asked.append(id_)
            elif id_ and item.get("type") == answering:
                if whole and id_ not in asked:
                    what = answering.replace("_", " ")
                    raise Refusal(f"No tool call found for {what} with call_id {id_}.", "input")
                answered.add(id_)
        if missing := [id_ for id_ in asked if id_ not in answered]:
            what = asking.replace("_", " ")
            raise Refusal(f"No tool output found for {what} {missing[0]}.", "input")


def _responses_namespaces(request):
    before = list(request.earlier)
    for at, item in enumerate(_dicts(request.messages)):
        bare = item.get("type") == "function_call" and not item.get("namespace")
        if bare and namespace_of(item.get("name"), request.tools, before):
            raise Refusal(
                f"Missing namespace for function_call '{item['name']}'. It does not exist in the "
                "default namespace.",
                f"input[{at}].namespace",
            )
        before.append(item)


_RULES = {
    "messages": (
        _anthropic_tools,
        _anthropic_deferral,
        _anthropic_references,
        _anthropic_tool_changes,
        _anthropic_results,
        _anthropic_choice,
        _thinking_is_bound,
    ),
    "completions": (_chat_tools, _chat_choice, _chat_results, _thinking_is_bound),
    "responses": (
        _responses_tools,
        _responses_search,
        _responses_choice,
        _responses_results,
        _responses_namespaces,
    ),
}
