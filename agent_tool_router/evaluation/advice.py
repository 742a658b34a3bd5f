"""Recommend one setting of the selector, or none."""

from dataclasses import dataclass

from agent_tool_router.evaluation.savings import Savings
from agent_tool_router.evaluation.settings import DEFAULT, DEFERRED, Comparison, Setting
from agent_tool_router.selector.sizing import LONGEST_LIST

LEAST_SAVING = 0.1
MISS_WEIGHT = 2
"""The points of the bill that a point of misses must save, since a model may not search."""

LIMIT_MARGIN = 0.05
"""How far a limit must beat the default, which also suits requests unlike those in the logs."""

NOT_NEEDED = "You do not need selection"


@dataclass(frozen=True, slots=True)
class Advice:
    headline: str
    reason: str
    setting: str | None = None
    selector: str | None = None
    """The name of the setting and the code for it; None if selection is not needed."""


def advise(comparison: Comparison) -> Advice:
    savings = comparison.savings
    if savings[DEFAULT].tools_offered == comparison.tools:
        reason = "The default selector would send your whole catalog at every step."
        return Advice(f"{NOT_NEEDED}.", reason)
    paying = [setting for setting in savings if _pays(savings[setting])]
    if for_any_model := [setting for setting in paying if not setting.deferred]:
        best = max(
            for_any_model, key=lambda s: _merit(savings[s]) - (LIMIT_MARGIN if s.max_tools else 0)
        )
        return _use(best, comparison)
    if paying:
        return _use(DEFERRED, comparison)
    if any(_saves_enough(saved) for saved in savings.values()):
        reason = "Each setting that saves enough misses too many first calls for what it saves."
    else:
        reason = f"No setting saves {LEAST_SAVING:.0%} of the bill."
    return Advice(f"{NOT_NEEDED}.", reason + _too_many(comparison))


def _saves_enough(savings: Savings) -> bool:
    return savings.bill <= 1 - LEAST_SAVING


def _merit(savings: Savings) -> float:
    """Rounded, so that a figure just on the line is not lost to floating point."""
    return round(1 - savings.bill - MISS_WEIGHT * (1 - savings.first_calls_on_offer.mean), 9)


def _pays(savings: Savings) -> bool:
    return _saves_enough(savings) and _merit(savings) >= 0


def _use(setting: Setting, comparison: Comparison) -> Advice:
    arguments = ["router"] if comparison.own_router else []
    arguments += [f"max_tools={setting.max_tools}"] if setting.max_tools else []
    code, savings = f"Selector({', '.join(arguments)})", comparison.savings[setting]
    reason = (
        f"With the search tool, the {setting.name} setting saves {1 - savings.bill:.0%} of the "
        f"bill, and has {savings.first_calls_on_offer.mean:.0%} of first calls on offer."
    )
    if setting.deferred:
        headline = f"Use {code} if your model has deferred loading, and otherwise send every tool."
        return Advice(headline, reason + _too_many(comparison), setting.name, code)
    return Advice(f"Use {code}.", reason, setting.name, code)


def _too_many(comparison: Comparison) -> str:
    if comparison.tools <= LONGEST_LIST:
        return ""
    return f" But OpenAI's Chat API refuses more than {LONGEST_LIST} tools, so select there."
