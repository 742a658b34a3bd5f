"""Short ways to write OpenAI Chat messages and log files."""

import json


def user(text):
    return {"role": "user", "content": text}


def reply(text="Done."):
    return {"role": "assistant", "content": text}


def calls(**names_by_id):
    listed = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        for call_id, name in names_by_id.items()
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def result(call_id, text="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path
