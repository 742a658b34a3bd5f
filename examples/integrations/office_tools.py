"""Stand-ins for an assistant's tools, which the examples share. None of them does anything."""

QUESTION = "What is the weather forecast for Oslo?"


def get_weather(city: str) -> str:
    """Current weather and forecast for a city."""
    return f"Rain in {city}, 9 degrees."


def stand_in(name: str, description: str):
    def tool(text: str) -> str:
        return "Done."

    tool.__name__, tool.__doc__ = name, description
    return tool


TOOLS = [
    get_weather,
    stand_in("send_email", "Send an email."),
    stand_in("search_inbox", "Search the email that was received."),
    stand_in("create_event", "Add an event to the calendar."),
    stand_in("list_events", "List upcoming calendar events."),
    stand_in("book_room", "Reserve a meeting room."),
    stand_in("read_document", "Return the text of a shared document."),
    stand_in("share_document", "Give a colleague access to a document."),
    stand_in("file_expense", "Submit a receipt for repayment."),
    stand_in("request_leave", "Ask for days off."),
    stand_in("find_colleague", "Look up a person in the staff directory."),
    stand_in("open_ticket", "Report a problem to the help desk."),
    stand_in("search_flights", "Find flights between two airports."),
    stand_in("convert_currency", "Convert money between currencies."),
    stand_in("translate_text", "Translate text into another language."),
    stand_in("run_sql", "Run a SQL query on the sales database."),
]

# As OpenAI Chat takes them, for the examples that run their own loop.
DEFINITIONS = [
    {
        "type": "function",
        "function": {
            "name": tool.__name__,
            "description": tool.__doc__,
            "parameters": {
                "type": "object",
                "properties": {"city" if tool is get_weather else "text": {"type": "string"}},
            },
        },
    }
    for tool in TOOLS
]
