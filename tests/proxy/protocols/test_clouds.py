"""Gemini and the clouds, each with its maker's SDK as the client."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote

import anthropic
import boto3
import openai
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from support.caching import MINUTE, MODEL, Provider, Session, marks_in
from support.conversations import chat_body, messages_body, responses_body, results_of
from support.replies import EVENTS, TEXT, USAGE, WHOLE
from support.servers import mock_upstream, proxy_here
from support.stores import suite
from support.wire import answering, stored_rows, streaming
from tersely.config.errors import InvalidInput

RTK = {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'}
OPTIONS = ("anthropic_upstream", "gemini_upstream", "vertex_upstream", "bedrock_upstream", "azure_upstream")
BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
AWS = {"AWS_ACCESS_KEY_ID": "AKIDPROXY", "AWS_SECRET_ACCESS_KEY": "proxy-secret", "AWS_SESSION_TOKEN": "proxy-token"}
SIGNATURE = base64.b64encode(b"\xff\xfe signed").decode()
CONTENTS = [
    {"role": "user", "parts": [{"text": "Fix the tests."}]},
    {
        "role": "model",
        "parts": [
            {"functionCall": {"name": "run_shell_command", "args": suite(1).arguments}, "thoughtSignature": SIGNATURE}
        ],
    },
    {
        "role": "user",
        "parts": [{"functionResponse": {"name": "run_shell_command", "response": {"output": suite(1).output}}}],
    },
]
COUNTS = {
    "promptTokenCount": 1200,
    "cachedContentTokenCount": 1000,
    "candidatesTokenCount": 30,
    "thoughtsTokenCount": 4,
}
GEMINI_REPLY = {"candidates": [{"content": {"role": "model", "parts": [{"text": TEXT}]}}], "usageMetadata": COUNTS}


@pytest.fixture(autouse=True)
def _no_aws_of_this_machine(monkeypatch, tmp_path):
    files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "none"))
    for name, value in (AWS | files | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def behind(data_dir, upstream):
    """A proxy whose one upstream is the given option."""
    return lambda option, env=RTK, **more: proxy_here(data_dir, None, env=env, **{option: upstream.url}, **more)


async def check_last_row(proxy, model):
    row = (await stored_rows(proxy))[-1]
    assert (row["model"], row["usage"], row["cost"]["saved"]["text"] > 0) == (model, USAGE, True)


def is_shortened(contents):
    output = contents[2]["parts"][0]["functionResponse"]["response"]["output"]
    return "31 passed" in output and "test_case_7" not in output


@pytest.mark.parametrize("way", ["v1beta", "v1", "vertex"])
async def test_gemini(behind, upstream, way):
    async with behind("vertex_upstream" if way == "vertex" else "gemini_upstream") as proxy:
        vertex = {"vertexai": True, "project": "p", "location": "us-east5", "credentials": Credentials("token")}
        how = vertex if way == "vertex" else {"api_key": "dummy"}
        options = {"base_url": proxy.url, "api_version": way.replace("vertex", "v1beta1")}
        async with genai.Client(**how, http_options=options).aio as client:
            asked = {"model": "gemini-2.5-pro", "contents": CONTENTS}
            upstream.handler = answering(body=json.dumps(GEMINI_REPLY).encode())
            assert (await client.models.generate_content(**asked)).text == TEXT
            upstream.handler = streaming([b"data: %b\r\n\r\n" % json.dumps(GEMINI_REPLY).encode()] * 2)
            assert [chunk.text async for chunk in await client.models.generate_content_stream(**asked)] == [TEXT] * 2
            await check_last_row(proxy, "gemini-2.5-pro")
            upstream.handler = answering(body=b'{"totalTokens": 7}')
            assert (await client.models.count_tokens(**asked)).total_tokens == 7
    assert [each.path.rpartition(":")[2] for each in upstream.received] == [
        "generateContent",
        "streamGenerateContent?alt=sse",
        "countTokens",
    ]
    for each in upstream.received:
        assert is_shortened(each.json["contents"])
        assert base64.urlsafe_b64decode(each.json["contents"][1]["parts"][0]["thoughtSignature"]) == b"\xff\xfe signed"


async def test_code_assist(behind, upstream):
    upstream.handler = answering(body=json.dumps({"response": GEMINI_REPLY, "traceId": "t"}).encode())
    body = {"model": "gemini-2.5-pro", "project": "p", "request": {"contents": CONTENTS, "session_id": "s"}, "z": 1}
    async with behind("gemini_upstream") as proxy:
        await proxy.post("/v1internal:generateContent", body, {"Authorization": "Bearer ya29.x"})
        await check_last_row(proxy, "gemini-2.5-pro")
        assert (await stored_rows(proxy))[-1]["cost"]["atListPrices"]
    sent = upstream.last.json
    assert (upstream.last.path, is_shortened(sent["request"]["contents"])) == ("/v1internal:generateContent", True)
    assert sent | {"request": sent["request"] | {"contents": CONTENTS}} == body


def aws_event(event):
    headers = b"".join(
        bytes([len(n)]) + n + b"\7" + len(v).to_bytes(2) + v
        for n, v in ((b":event-type", b"chunk"), (b":message-type", b"event"))
    )
    payload = json.dumps({"bytes": base64.b64encode(event.partition(b"data: ")[2].strip()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + zlib.crc32(prelude).to_bytes(4) + headers + payload
    return message + zlib.crc32(message).to_bytes(4)


async def claude(request, body):
    if request.path.endswith("response-stream"):
        stream = b"".join(map(aws_event, EVENTS["messages"]))
        pieces = [stream[at : at + 97] for at in range(0, len(stream), 97)]
        return await streaming(pieces, {"Content-Type": "application/vnd.amazon.eventstream"})(request, body)
    return await (
        streaming(EVENTS["messages"]) if json.loads(body).get("stream") else answering(body=WHOLE["messages"])
    )(request, body)


CLAUDE_CLIENTS = {
    "vertex_upstream": lambda url: anthropic.AsyncAnthropicVertex(
        base_url=f"{url}/v1", region="us-east5", project_id="p", access_token="dummy"
    ),
    "bedrock_upstream": lambda url: anthropic.AsyncAnthropicBedrock(
        base_url=url, api_key="dummy", aws_region="us-east-1"
    ),
    "anthropic_upstream": lambda url: anthropic.AsyncAnthropicFoundry(base_url=url, api_key="dummy"),
}


@pytest.mark.parametrize("option", CLAUDE_CLIENTS)
async def test_claude_on_a_cloud(behind, upstream, option):
    upstream.handler, model = claude, BEDROCK_MODEL if "bedrock" in option else "claude-sonnet-4-5"
    async with behind(option) as proxy, CLAUDE_CLIENTS[option](proxy.url) as client:
        asked = messages_body([suite(1)], model=model)
        assert (await client.messages.create(**asked)).content[0].text == TEXT
        async with client.messages.stream(**asked) as stream:
            assert await stream.get_final_text() == TEXT
        await check_last_row(proxy, model)
        assert await proxy.services.database.fetch("SELECT 1 FROM journal")
    for each in upstream.received:
        assert "test_case_7" not in results_of(each.json)[0]
        assert "dummy" in each.headers.get("Authorization", each.headers.get("api-key"))


@pytest.mark.parametrize(
    ("option", "path", "unstreamed"),
    [
        (
            "vertex_upstream",
            f"/v1/projects/p/locations/l/publishers/anthropic/models/{MODEL}:streamRawPredict",
            ":rawPredict",
        ),
        ("bedrock_upstream", f"/model/us.anthropic.{MODEL}/invoke-with-response-stream", "/invoke"),
    ],
)
async def test_the_cache_is_looked_after_on_a_cloud(behind, upstream, option, path, unstreamed):
    provider = Provider(upstream)
    session = Session(provider, mark=None)
    async with behind(option, clock=provider.clock) as proxy:
        for n in range(3):
            session.steps.append(suite(n))
            await proxy.post(path, {key: value for key, value in session.body().items() if key != "model"})
        assert marks_in(upstream.last.json["messages"]) and "cache_control" not in upstream.last.json
        await provider.pause(5 * MINUTE, proxy)
    assert (len(provider.refreshes), upstream.last.path.endswith(MODEL + unstreamed)) == (1, True)


def has_a_true_signature(received):
    """Signature Version 4, worked out from what arrived."""
    scope, names, given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=AKIDPROXY/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        received.headers["Authorization"],
    ).groups()
    headers = "".join(f"{name}:{received.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(
        [received.method, quote(received.path), "", headers, names, hashlib.sha256(received.body).hexdigest()]
    )
    key = b"AWS4proxy-secret"
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    signed = "\n".join(
        ["AWS4-HMAC-SHA256", received.headers["X-Amz-Date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    )
    return (
        "host" in names
        and scope.endswith("eu-west-1/bedrock/aws4_request")
        and hmac.digest(key, signed.encode(), "sha256").hex() == given
    )


def bedrock_client(url, key):
    secrets = {
        "aws_access_key_id": "AKIDCLIENT",
        "aws_secret_access_key": "client",
        "aws_session_token": "client-token",
    }
    client = boto3.session.Session().client("bedrock-runtime", "eu-west-1", endpoint_url=url, **secrets)
    client.meta.events.register("before-sign", lambda request, **_: request.headers.add_header("x-tersely-key", key))
    return client


async def test_sigv4_is_signed_again_behind_a_key(behind, upstream):
    upstream.handler, body = claude, json.dumps(messages_body([suite(1)]))
    with pytest.raises(InvalidInput, match="TERSELY_API_KEY"):
        async with behind("bedrock_upstream", bedrock_sign=True):
            pass

    def converse(client):
        events = client.invoke_model_with_response_stream(modelId=BEDROCK_MODEL, body=body)["body"]
        assert len(list(events)) == len(EVENTS["messages"])
        client.count_tokens(modelId=BEDROCK_MODEL, input={"invokeModel": {"body": body}})

    async with behind("bedrock_upstream", RTK | {"TERSELY_API_KEY": "ours"}, bedrock_sign=True) as proxy:
        await asyncio.to_thread(converse, bedrock_client(proxy.url, "ours"))
        await check_last_row(proxy, BEDROCK_MODEL)
        with pytest.raises(Exception, match="x-tersely-key"):
            await asyncio.to_thread(converse, bedrock_client(proxy.url, "wrong"))
    assert "test_case_7" not in results_of(upstream.received[0].json)[0]
    assert [(has_a_true_signature(each), each.headers["X-Amz-Security-Token"]) for each in upstream.received] == [
        (True, "proxy-token")
    ] * 2


async def test_a_signature_that_cannot_pass_is_explained(behind, upstream):
    async with behind("bedrock_upstream") as proxy:
        with pytest.raises(Exception, match="bedrockSign"):
            await asyncio.to_thread(bedrock_client(proxy.url, "").invoke_model, modelId=BEDROCK_MODEL, body="{}")
    assert upstream.received == []


async def test_openai_on_azure(behind, upstream):
    async with (
        behind("azure_upstream") as proxy,
        openai.AsyncAzureOpenAI(azure_endpoint=proxy.url, api_key="dummy", api_version="2025-04-01-preview") as client,
    ):
        upstream.handler = answering(body=WHOLE["chat"])
        assert (await client.chat.completions.create(**chat_body([suite(1)]))).choices[0].message.content == TEXT
        upstream.handler = answering(body=WHOLE["responses"])
        assert (await client.responses.create(**responses_body([suite(1)]))).output_text == TEXT
        await check_last_row(proxy, "gpt-4o")
    paths = ["/openai/deployments/gpt-4o/chat/completions", "/openai/responses"]
    assert [each.path for each in upstream.received] == [f"{path}?api-version=2025-04-01-preview" for path in paths]
    assert all(
        each.headers["api-key"] == "dummy" and "test_case_7" not in results_of(each.json)[0]
        for each in upstream.received
    )


@pytest.mark.parametrize(
    ("option", "path", "headers"),
    [
        ("anthropic_upstream", "/v1/messages", {}),
        ("anthropic_upstream", "/v1/messages/batches", {}),
        ("anthropic_upstream", "/v1//messages", {}),
        ("anthropic_upstream", "/v1/models", {"x-api-key": "sk-ant-api03-x"}),
        ("gemini_upstream", "/v1/models/gemini-2.5-pro:generateContent", {}),
        ("gemini_upstream", "/v1/models", {"x-goog-api-key": "k"}),
        ("gemini_upstream", "/v1beta/models?key=k", {}),
        (
            "vertex_upstream",
            "/v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict",
            {"anthropic-version": "1"},
        ),
        ("bedrock_upstream", "/model/m/converse", {"anthropic-version": "1"}),
        ("azure_upstream", "/openai/v1/embeddings", {}),
    ],
)
async def test_a_key_reaches_only_its_own_provider(data_dir, upstream, option, path, headers):
    async with mock_upstream() as wrong:
        others = {name: wrong.url for name in OPTIONS if name != option}
        async with proxy_here(data_dir, f"{wrong.url}/v1", **others, **{option: upstream.url}) as proxy:
            assert (await proxy.post(path, {}, headers)).status == 200
        if option != "anthropic_upstream":  # which alone falls back on --upstream
            async with proxy_here(data_dir, f"{wrong.url}/v1", **others) as proxy:
                reply = await proxy.post(path, {}, headers)
                assert (reply.status, "--" + option.replace("_", "-") in await reply.text()) == (502, True)
    assert ([each.path for each in upstream.received], wrong.received) == ([path], [])


async def test_a_combo_changes_a_model_in_the_path_and_a_held_key_replaces_one_in_the_query(data_dir, upstream):
    combo = {"combo": "cheap", "routing": {"targets": [{"upstream": "google", "model": "gemini-2.5-flash"}]}}
    options = {"upstreams": {"google": {"url": upstream.url, "apiKeyEnv": "HELD"}}, "combos": [combo]}
    async with proxy_here(data_dir, upstream.url, env={"HELD": "real", "TERSELY_API_KEY": "ours"}, **options) as proxy:
        await proxy.post("/v1beta/models/cheap:streamGenerateContent?key=ours&alt=sse", {"contents": CONTENTS})
    assert upstream.last.path == "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse"
    assert upstream.last.headers["x-goog-api-key"] == "real"


async def test_claude_codes_greeting_needs_no_key_and_is_no_warning(behind, upstream, caplog):
    async with (
        behind("anthropic_upstream", {"TERSELY_API_KEY": "ours"}) as proxy,
        proxy.client.head("/api/hello") as reply,
    ):
        assert (reply.status, upstream.received, caplog.text) == (200, [], "")
