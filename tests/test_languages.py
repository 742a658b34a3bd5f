"""Requests, tools, hints and logs in other languages than English, with no option set."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import ModelError, Router, Selector, Tool
from agent_tool_router.hints.hints import example_key
from agent_tool_router.mcp.mentions import RULED_OUT, Mentions
from agent_tool_router.selector.sizing import task_length
from agent_tool_router.text.clauses import clause_spans
from benchmarks.languages import english_only
from tests.support.core_tools import REQUESTS, TOOLS

# For each language: the weather, an email, a parcel, and thanks. Model-written.
ASKS = {
    "zh": ("明天杭州会下雨吗", "给王经理发封邮件", "我的包裹到哪儿了", "谢谢,没别的事了"),
    "ja": ("明日の大阪は雨ですか", "部長にメールを送って", "荷物は今どこ?", "ありがとう、以上です"),
    "ko": (
        "내일 부산에 비 와?",
        "팀장님께 이메일 보내 줘",
        "내 택배 어디쯤이야?",
        "고마워요, 이제 됐어요",
    ),
    "ru": (
        "завтра в Казани будет дождь?",
        "отправь письмо бухгалтеру",
        "где моя посылка",
        "спасибо, это всё",
    ),
    "ar": (
        "هل ستمطر غدا في عمان؟",
        "أرسل بريدا إلكترونيا إلى المدير",
        "أين وصلت شحنتي؟",
        "شكرا جزيلا، هذا كل شيء",
    ),
    "hi": ("क्या कल पुणे में बारिश होगी?", "मैनेजर को ईमेल भेजो", "मेरा पार्सल कहाँ है?", "धन्यवाद, बस इतना ही"),
    "pt": (
        "vai chover amanha em Recife",
        "manda um email pro chefe",
        "cadê a minha encomenda?",
        "obrigado, era só isso",
    ),
    "de": (
        "regnet es morgen in Kiel",
        "schick dem Chef eine Mail",
        "wo bleibt mein Paket",
        "danke, das war alles",
    ),
    "tr": (
        "yarın Bursa'da yağmur yağacak mı",
        "müdüre e-posta gönder",
        "kargom nerede kaldı",
        "teşekkürler, bu kadar",
    ),
    "id": (
        "apakah besok hujan di Bandung",
        "kirim email ke atasan",
        "paket saya sudah sampai mana",
        "terima kasih, itu saja",
    ),
}
KOREAN_MISS = pytest.param("ko", marks=pytest.mark.xfail(reason="a known miss", strict=True))
IN_CHINESE = [
    ("gj1", "查询某个城市的天气预报"),
    ("gj2", "向收件人发送电子邮件"),
    ("gj3", "查询包裹的物流状态"),
    ("gj4", "播放一首音乐"),
    ("gj5", "为订单办理退款"),
    ("gj6", "从磁盘上删除文件"),
]


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(TOOLS)


@pytest.mark.parametrize("language", ASKS)
def test_a_request_finds_a_tool_described_in_english_and_thanks_find_none(router, language):
    weather, email, _, thanks = map(router.rank, ASKS[language])
    assert (weather[0].name, email[0].name) == ("get_weather", "send_email")
    assert [ranking.no_tool_fits for ranking in (weather, email, thanks)] == [False, False, True]


@pytest.mark.parametrize("language", [KOREAN_MISS if name == "ko" else name for name in ASKS])
def test_a_request_that_only_implies_its_tool_has_it_among_three(router, language):
    assert "track_parcel" in router.route(ASKS[language][2], 3)


@pytest.mark.parametrize(
    "asks",
    [("will it rain in Oslo", "email my boss", "where is my parcel"), *ASKS.values()],
    ids=["en", *ASKS],
)
def test_a_request_finds_a_tool_described_in_chinese(asks):
    weather, email, parcel = Router.from_tools(IN_CHINESE).route_batch(asks[:3], 2)
    assert (weather[0], email[0], "gj3" in parcel) == ("gj1", "gj2", True)


def test_a_request_after_a_long_english_paste_is_read(router):
    paste = "The committee met on Tuesday and agreed that the matter could wait until spring. " * 6
    for request in (
        "把上面这段话翻译成西班牙语",
        "Kannst du mir diesen Absatz bitte ins Spanische übersetzen?",
    ):
        assert router.route(f"{paste}\n{request}", 1) == ["translate_text"]


@pytest.mark.parametrize(
    "query",
    [
        "查一下明天的天气\uff0c然后给王经理发封邮件",
        "проверь прогноз погоды, а затем отправь письмо бухгалтеру",
        "कल का मौसम बताओ। मैनेजर को ईमेल भेजो।",
        "check the forecast and 给王经理发封邮件告诉他",
    ],
)
def test_each_clause_finds_its_tool(router, query):
    assert len(clause_spans(query)) == 2
    assert set(router.route(query, 2)) == {"get_weather", "send_email"}


def test_a_follow_up_is_read_with_what_led_to_it(router):
    assert router.route("那上海呢", 1, context=["明天杭州会下雨吗"]) == ["get_weather"]
    state = {"assistant": "Оформить возврат денег за этот заказ?"}
    assert router.route("да, давай", 1, context=["где мой заказ?"], state=state) == ["refund_order"]


def test_a_result_raises_the_tool_that_it_asks_for(router):
    def score(result):
        ranking = router.rank(
            "do what the note says", 20, ["read_file"], state={"results": [result]}
        )
        return next(match.score for match in ranking if match.name == "book_table")

    note = "请帮我在餐厅订一个今晚的位子"
    assert min(score(note), score(json.dumps({"note": note}))) > 3 * score("本页有意留空")


def test_hints_and_logs_in_one_language_serve_another(router):
    said, asked = "给本月的销售额做个统计", "add up this month's sales"
    assert "take_screenshot" not in router.route(asked, 10)
    hinted = router.with_hints({"tools": {"take_screenshot": {"examples": [said]}}})
    fitted = router.fit([{"query": said, "calls": ["take_screenshot"]}] * 20)
    for taught in (hinted, fitted):
        assert taught.route("统计一下这个月的销售额", 1) == ["take_screenshot"]
        assert "take_screenshot" in taught.route(asked, 2)
        assert taught.route(ASKS["zh"][0], 1) == ["get_weather"]


def test_a_name_is_found_in_text_with_no_spaces_round_it():
    servers = {name: [("create_issue", "Open an issue")] for name in ("gitea", "linear")}
    router = Router.from_tools(servers | {"home": TOOLS})
    assert router.route("在linear里建一个工单", 1) == ["linear__create_issue"]
    assert router.route("天气先不管了调用git_commit吧", 1) == ["home__git_commit"]


def test_a_short_request_counts_as_short_in_any_script():
    assert all(task_length(asks[0]) < 1 for asks in ASKS.values())
    assert task_length("พรุ่งนี้ที่กรุงเทพฝนจะตกไหมครับ") < 1
    assert task_length("\uff0c".join(ASKS["zh"] * 3)) > 3
    tools = [{"name": name, "description": text, "input_schema": {}} for name, text in TOOLS]
    picked = Selector(max_tools=16).select(ASKS["zh"][0], tools)
    assert tools[0] in picked and len(picked) < 10


def test_english_is_scored_as_if_there_were_no_other_encoder(router):
    alone = english_only(router)
    named = ["email José Müller about the invoice", "git_commit -m 'fix' 3f9a0c1", "ok", "yes"]
    for query in (*REQUESTS, *named):
        assert router.rank(query, 5) == alone.rank(query, 5)


def test_the_other_encoder_is_not_read_until_a_text_needs_it():
    program = """
import sys
def watch(event, arguments):
    if event == "open" and "multilingual--" in str(arguments[0]):
        print("read")
sys.addaudithook(watch)
from agent_tool_router import Router
router = Router.from_tools([("get_weather", "The forecast")])
Router.from_pretrained().route("will it rain?")
print("english")
router.route("明天会下雨吗")
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["english", "read", "read"]


def test_a_saved_or_pickled_router_has_its_languages(router, tmp_path):
    router.save(folder := tmp_path / "model")
    copies = [Router.from_pretrained(folder), pickle.loads(pickle.dumps(router))]
    (path,) = folder.glob("multilingual--model-*")
    path.write_bytes(b"cut")
    with pytest.raises(ModelError, match=f"{path.name} is truncated"):
        Router.from_pretrained(folder)
    shutil.rmtree(folder)
    for copy in copies:
        assert copy.rank(ASKS["ko"][0]) == router.rank(ASKS["ko"][0])


@given(
    st.lists(
        st.text(max_size=40) | st.sampled_from([*REQUESTS, *ASKS["ja"]]), min_size=1, max_size=5
    )
)
def test_a_text_has_one_embedding_whatever_is_encoded_with_it(router, texts):
    together = router.encoder.encode(texts)
    alone = [router.encoder.encode_spans(text, clause_spans(text))[0] for text in texts]
    assert np.allclose(together, alone, atol=1e-4)
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("Schedule a call at 3pm ET tomorrow with Lalu Prasad by email", 0),
        ("3点提醒我开会，Jira上建一个工单", 2),
        ("Gmailで部長にメールを送って、Slackで連絡して", 2),
        ("ouvre le fichier et envoie le rapport", 2),
    ],
)
def test_clauses_end_at_a_languages_own_marks(text, clauses):
    assert len(clause_spans(text)) == clauses


@pytest.mark.parametrize("text", ['{"id":1,"msg":"Привет, как дела"}', "включить/выключить"])
def test_words_are_seen_among_values(router, text):
    assert not router.encoder.reads_as_english(text)


def test_an_example_is_the_same_request_without_its_last_mark():
    for text in ("把仓库盘点一遍。", "मौसम बताओ।", "هل ستمطر؟"):
        assert example_key(text) == example_key(text[:-1])


@pytest.mark.parametrize(
    "request_",
    [
        "lösche die Zeile, aber nicht in prod",
        "supprime la ligne, mais pas sur prod",
        "borra la fila, pero no en prod",
        "удали строку, но не на prod",
        "删除这一行，不要在prod上",
        "prodではなく別の環境で行を削除して",
        "prod 말고 다른 데서 삭제해 줘",
        "पंक्ति हटाओ, prod में नहीं",
    ],
)
def test_a_server_is_ruled_out_in_any_language(request_):
    tool = Tool("prod__delete_row", server="prod")
    assert Mentions(request_).emphasis("prod", "staging", tool) == RULED_OUT
    assert Mentions("调用prod__delete_row删除").names_in_full(tool)
