"""Put different encoders' cosines on one scale, measured on fixed request and tool pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agent_tool_router.encoding.vectors import Vectors

PROBES = (
    ("will I need an umbrella in Leeds tomorrow", "get forecast: Weather forecast for a city"),
    ("tell the team that I'm running late", "post message: Send a message to a chat channel"),
    ("what's in config.yaml?", "read file: Return the contents of a file"),
    ("how many users signed up last week", "run query: Run a SQL query on the database"),
    ("book a slot with the dentist on Friday", "create event: Add an event to the calendar"),
    ("this customer wants their money back", "refund payment: Refund a charge in full or in part"),
    ("the login page crashes, file it", "create issue: Open an issue in the bug tracker"),
    ("how do I say 'thanks' in Polish", "translate text: Translate text into another language"),
    ("what are shares of Nike going for", "get quote: Latest price of a stock"),
    ("put on something calm", "play track: Start playing music"),
    ("quickest way from here to the station", "get directions: Route between two places"),
    ("I need a picture of a fox in snow", "generate image: Make an image from a prompt"),
    ("any recent work on protein folding?", "search papers: Find academic papers by topic"),
    ("it's too dark in the kitchen", "set light: Switch or dim a smart light"),
    ("where has my parcel got to", "track shipment: Delivery status of an order"),
    ("why did the api pod restart", "get logs: Fetch the logs of a container"),
    ("seats to Lisbon on 4 May", "search flights: Find flights between two airports"),
    ("did the landlord write back?", "search email: Find messages in the inbox"),
    ("what is 120 dollars in yen", "convert currency: Convert an amount at today's rate"),
    ("remind me to water the plants", "add task: Put an item on the to-do list"),
    ("show me what the page looks like now", "take screenshot: Capture the browser window"),
    ("dinner ideas with leeks and feta", "find recipes: Search recipes by ingredient"),
    ("I'm locked out of my account", "reset password: Send a password reset link"),
    ("who won the match last night", "get scores: Results of recent games"),
)


@dataclass(frozen=True)
class Calibration:
    """An encoder's typical cosines for unrelated and matching texts, and its no-tool embedding."""

    unrelated: float
    matched: float
    no_tool: Vectors

    def scale(self, cosines: Any) -> Vectors:
        """Rescale cosines so that unrelated texts score 0 and a typical match scores 1."""
        return np.asarray((cosines - self.unrelated) / (self.matched - self.unrelated), np.float32)
