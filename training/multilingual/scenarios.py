"""The ranker's scenarios, with the requests, and some of the tools, in other languages."""

import dataclasses
from collections.abc import Iterator, Sequence

from agent_tool_router.evaluation.cases import position
from training.corpora.runs import Catalog
from training.corpora.translations import Translation
from training.material import Data, Material
from training.scenarios.from_logs import LogScenarios
from training.scenarios.from_requests import RequestScenarios
from training.scenarios.from_runs import RunScenarios
from training.scenarios.from_state import StateScenarios
from training.scenarios.maker import Job

_TRANSLATED_SERVERS = 0.6


class _OwnLogScenarios(LogScenarios):
    """Those that need no public corpus, since these have no translations."""

    def jobs(self) -> Iterator[Job]:
        for fold, covered in enumerate((0.3, 1.0)):
            yield self._of_requests(self.toucan_tools, self.toucan, fold, covered)
        yield self._of_small_catalogs(self.toucan_tools, self.toucan)
        yield self._with_jargon(self.toucan_tools, self.alone)
        yield self._with_routines(self.toucan_tools, self._sample(self.alone, 0.5))
        yield self._amid_routines(self.toucan_tools, self.alone, 20)


MULTILINGUAL_MAKERS = (_OwnLogScenarios, RunScenarios, RequestScenarios, StateScenarios)


def translated(data: Data, translations: Sequence[Translation]) -> Data:
    """Our own requests and runs that have a translation, in the languages that they have one in."""
    return Data(
        [_material(material, translations) for material in data.materials[:2]],
        [_catalog(catalog, translations) for catalog in data.catalogs],
        data.pastes,
    )


def _material(material: Material, translations: Sequence[Translation]) -> Material:
    cases = [one.of_case(case) for one in translations for case in one.covered(material.cases)]
    cases += [case for case in material.cases if case.kind == "foreign"]
    any_language = Translation("", {en: t for one in translations for en, t in one.texts.items()})
    tools = [
        any_language.of_tool(tool)
        if position(f"translated {tool.server}") < _TRANSLATED_SERVERS
        else tool
        for tool in material.tools
    ]
    return Material(material.source, tools, cases)


def _catalog(catalog: Catalog, translations: Sequence[Translation]) -> Catalog:
    turns = [
        dataclasses.replace(turn, trace=one.of_trace(turn.trace))
        for one in translations
        for turn in catalog.turns
        if one.covered([turn.as_request()])
    ]
    return Catalog(catalog.name, catalog.tools, turns, ())
