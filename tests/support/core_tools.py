"""A small catalog for the router's own tests."""

TOOLS = [
    ("get_weather", "Current weather and forecast for a city"),
    ("send_email", "Send an email to a recipient"),
    ("search_inbox", "Search received email messages"),
    ("create_event", "Add an event to the calendar"),
    ("list_events", "List upcoming calendar events"),
    ("delete_event", "Remove an event from the calendar"),
    ("read_file", "Return the contents of a file"),
    ("write_file", "Write text to a file"),
    ("delete_file", "Delete a file from disk"),
    ("run_sql", "Run a SQL query on the database"),
    ("translate_text", "Translate text into another language"),
    ("convert_currency", "Convert money between currencies"),
    ("search_flights", "Find flights between two airports"),
    ("book_table", "Reserve a table at a restaurant"),
    ("find_order", "Look up a customer's order"),
    ("refund_order", "Refund an order"),
    ("track_parcel", "Delivery status of a shipment"),
    ("play_song", "Play a piece of music"),
    ("take_screenshot", "Capture the screen as an image"),
    ("git_commit", "Record staged changes in the repository"),
]
NAMES = [name for name, _ in TOOLS]

REQUESTS = {
    "will it rain in Oslo tomorrow?": "get_weather",
    "email Dana the agenda": "send_email",
    "put lunch with Sam on my calendar for Friday": "create_event",
    "what does notes.txt say?": "read_file",
    "delete the file old.log": "delete_file",
    "SELECT count(*) FROM users": "run_sql",
    "how do you say good morning in Czech": "translate_text",
    "how much is 50 euros in yen": "convert_currency",
    "has my package been delivered yet?": "track_parcel",
    "put on some jazz": "play_song",
}
