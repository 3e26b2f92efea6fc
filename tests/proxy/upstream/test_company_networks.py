"""Forward proxies and private certificate authorities."""

import asyncio
import base64
import ssl

import pytest
import trustme

from support.servers import mock_upstream, proxy_here, proxy_process
from support.wire import CHAT, HELLO, bare_server
from tersely.config.errors import InvalidInput


@pytest.fixture
async def private(tmp_path):
    """An upstream with a private authority's certificate, and that authority's file."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with mock_upstream(context) as upstream:
        yield upstream, str(tmp_path / "ca.pem")


def forward_proxy(upstream, heads):
    """It notes what it is asked, and leads to `upstream` alone."""

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        heads.append(asked := await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(upstream.url.rpartition(":")[2]))
        if asked.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(asked)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    return bare_server(serve)


async def test_an_unknown_authority_is_a_502_that_says_so(data_dir, private):
    upstream, _ = private
    async with proxy_here(data_dir, upstream.url) as proxy:
        reply = await proxy.post(CHAT.path, HELLO)
    assert (reply.status, upstream.received) == (502, [])
    assert "certificate verify failed" in await reply.text()


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
async def test_the_ca_variables_of_agents_are_honoured(data_dir, private, variable):
    upstream, ca_file = private
    async with proxy_here(data_dir, upstream.url, env={variable: ca_file}) as proxy:
        assert (await proxy.post(CHAT.path, HELLO)).status == 200


@pytest.mark.parametrize("content", [None, "no certificate"])
async def test_an_unusable_ca_file_is_named(data_dir, upstream, tmp_path, caplog, content):
    path = tmp_path / "company.pem"
    if content:
        path.write_text(content)
    async with proxy_here(data_dir, upstream.url, env={"NODE_EXTRA_CA_CERTS": str(path)}):
        assert "company.pem" in caplog.text


async def test_https_proxy_with_a_password_and_ssl_cert_file(data_dir, private):
    (upstream, ca_file), heads = private, []
    async with forward_proxy(upstream, heads) as url:
        env = {"HTTPS_PROXY": url.replace("//", "//ann:p%40ss@"), "SSL_CERT_FILE": ca_file}
        async with proxy_process(data_dir, upstream.url, env=env) as proxy:
            assert (await proxy.post(CHAT.path, HELLO, {"Authorization": "Bearer sk-1"})).status == 200
    assert heads[0].startswith(f"CONNECT {upstream.url.removeprefix('https://')} ".encode())
    assert (base64.b64encode(b"ann:p@ss") in heads[0], b"sk-1" in heads[0]) == (True, False)
    assert "Proxy-Authorization" not in upstream.last.headers


@pytest.mark.parametrize(("variable", "exempt"), [("HTTP_PROXY", ""), ("all_proxy", ""), ("HTTP_PROXY", "127.0.0.1")])
async def test_http_proxy_and_no_proxy(data_dir, upstream, monkeypatch, variable, exempt):
    heads = []
    async with forward_proxy(upstream, heads) as url:
        monkeypatch.setenv(variable, url)
        monkeypatch.setenv("NO_PROXY", exempt)
        async with proxy_here(data_dir, upstream.url) as proxy:
            assert (await proxy.post(CHAT.path, HELLO)).status == 200
    assert [head.split()[1].decode() for head in heads] == ([] if exempt else [f"{upstream.url}/chat/completions"])


async def test_a_proxys_refusal_is_named_without_its_password(data_dir, private, monkeypatch):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")

    async with bare_server(refuse) as url:
        monkeypatch.setenv("HTTPS_PROXY", url.replace("//", "//ann:hidden@"))
        async with proxy_here(data_dir, private[0].url) as proxy:
            said = await (await proxy.post(CHAT.path, HELLO)).text()
    assert ("the proxy answered 407" in said, "hidden" in said) == (True, False)


async def test_a_socks_proxy_is_refused_at_the_start(data_dir, upstream, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", upstream.url.replace("http", "socks5"))
    with pytest.raises(InvalidInput, match="http://"):
        async with proxy_here(data_dir, upstream.url):
            pass
