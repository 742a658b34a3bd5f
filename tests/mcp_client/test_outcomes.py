import contextlib
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError
from agent_tool_router.providers import Failure, OutcomeRecord, Standing

DOWN = Failure.from_status(503)
VERSION_1 = """
PRAGMA application_id = 1096045135;
PRAGMA user_version = 1;
CREATE TABLE providers (name TEXT PRIMARY KEY, successes INTEGER NOT NULL,
    failures INTEGER NOT NULL, streak INTEGER NOT NULL, penalty REAL NOT NULL,
    updated_at REAL NOT NULL, last_error TEXT);
INSERT INTO providers VALUES ('maps', 7, 2, 1, 1.0, 1000.0, 'TIMEOUT');
"""


def write_database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_a_failure_lowers_health_and_then_fades():
    now = [0.0]
    record = OutcomeRecord(clock=lambda: now[0])
    record.record("a", DOWN)
    assert (record.health("a"), record.health("never seen")) == (0.5, 1.0)
    now[0] = 60
    assert record.health("a") == pytest.approx(0.5**0.5)
    now[0] = 900
    assert record.health("a") > 0.999


def test_a_run_of_failures_fades_more_slowly_and_a_success_ends_it():
    now = [0.0]
    record = OutcomeRecord(clock=lambda: now[0])
    record.record("once", DOWN)
    for _ in range(50):
        record.record("often", DOWN)
    now[0] = 600
    assert record.health("often") < 0.5 < 0.99 < record.health("once")
    record.record("often")
    assert record.health("often") > 0.7
    assert record.standings()["often"].streak == 0


@given(st.lists(st.tuples(st.booleans(), st.floats(-1e9, 1e9))))
def test_health_stays_a_share_and_moves_with_the_outcome(events):
    now = [0.0]
    record = OutcomeRecord(clock=lambda: now[0])
    for failed, now[0] in events:
        before = record.health("a")
        record.record("a", DOWN if failed else None)
        after = record.health("a")
        assert 0 < after <= 1
        assert after <= before if failed else after >= before


def test_a_version_1_file_opens(tmp_path):
    write_database(tmp_path / "o.sqlite", VERSION_1)
    record = OutcomeRecord(tmp_path / "o.sqlite", clock=lambda: 1000.0)
    assert record.standings() == {"maps": Standing(7, 2, 1, 1.0, 1000.0, "TIMEOUT")}
    assert record.health("maps") == 0.5


def test_processes_and_threads_lose_no_outcome_and_need_no_sdk(tmp_path):
    path = tmp_path / "new folder" / "o.sqlite"
    script = (
        "import sys; sys.modules['mcp'] = sys.modules['httpx2'] = None\n"
        "from agent_tool_router.providers import OutcomeRecord\n"
        "record = OutcomeRecord(sys.argv[1])\n"
        "for _ in range(200): record.record('a')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, path]) for _ in range(2)]
    record = OutcomeRecord(path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: record.record("a", DOWN), range(100)))
    assert [writer.wait() for writer in writers] == [0, 0]
    record.close()
    standing = OutcomeRecord(path).standings()["a"]
    assert (standing.successes, standing.failures) == (400, 100)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not a database"),
        ("CREATE TABLE invoices (total)", "another program"),
        (VERSION_1 + "PRAGMA user_version = 2", "newer"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path, script, cause):
    path = tmp_path / "file"
    if script:
        write_database(path, script)
    else:
        path.write_text("my notes\n" * 50)
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause):
        OutcomeRecord(path)
    assert path.read_bytes() == before


def test_trouble_after_opening_is_logged_not_raised(caplog):
    record = OutcomeRecord()
    record.close()
    record.record("a", DOWN)
    assert record.health("a") == 1.0
    assert "cannot be written" in caplog.text


def test_the_shared_record_persists_or_falls_back_to_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path))
    OutcomeRecord.shared().record("a", DOWN)
    assert OutcomeRecord.shared().health("a") < 0.9
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path / "outcomes.sqlite" / "below"))
    assert OutcomeRecord.shared().path is None


@pytest.mark.parametrize("options", [{"half_life": 0}, {"half_life": "1"}, {"path": 3}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        OutcomeRecord(**options)
