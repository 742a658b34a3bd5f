"""The catalogs and requests that the ranker is trained on.

They cover the range of real use: one tool or thousands, with servers or without, short requests and
whole runs, logs that cover some tools, all or none, and requests that no tool of the catalog fits.
"""

from training.scenarios.from_logs import LogScenarios
from training.scenarios.from_requests import RequestScenarios
from training.scenarios.from_runs import RunScenarios
from training.scenarios.from_state import StateScenarios
from training.scenarios.hard_tools import HardToolScenarios

MAKERS = (LogScenarios, RunScenarios, RequestScenarios, StateScenarios, HardToolScenarios)
