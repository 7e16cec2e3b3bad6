"""What real clients and proxies send."""

import json
import mimetypes
import re
import socket
import subprocess
from http.client import HTTPResponse

import httpx
import pytest
from pydantic import ValidationError

from palmid.settings import Settings
from tests.live import program
from tests.replicas import ADMIN_KEY, fault, run_replica

APP = "https://app.example.com"
OFFER = "Upgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\nConnection: Upgrade, HTTP2-Settings"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocol")
    with run_replica(
        data_dir=folder, root_path="palms/", cors_origins=f"{APP.upper()}:443/, http://b"
    ) as site:
        yield site


def operations(site):
    for path, methods in site.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), re.sub("{.*?}", "1", path), operation


def test_every_route_refuses_a_parameter_that_it_does_not_take(site):
    listed = list(operations(site))
    assert len(listed) > 20
    for method, path, _ in listed:
        reply = site.client.request(method, path, params={"subject": "alice"})
        assert fault(reply) == (422, "invalid_request"), path
        assert reply.json()["detail"].startswith("subject: is no query parameter")
    assert "subject_id" in site.client.get("/audit?subject=alice").json()["detail"]
    assert "only once" in site.client.get("/audit?subject_id=alice&subject_id=").json()["detail"]
    assert [site.client.get(path).status_code for path in ("/audit?limit=1&", "/?from=mail")] == [200, 200]


def test_a_405_lists_every_allowed_method(site):
    allowed = {"/console/main.js": {"GET", "HEAD"}}
    for method, path, _ in operations(site):
        allowed.setdefault(path, set()).add(method)
    assert allowed["/keys"] == {"GET", "POST"}
    for path, methods in allowed.items():
        reply = site.client.request("TRACE", path)
        assert (fault(reply)[0], set(reply.headers["allow"].split(", "))) == (405, methods)


def test_openapi_shows_the_slow_down_wherever_palms_are_tried(site):
    for _, path, operation in operations(site):
        if path in ("/identify", "/verify", "/enroll"):
            assert "slowed_down" in operation["responses"]["429"]["description"]


@pytest.mark.parametrize("piece", [1, 10_000])
def test_an_offer_to_upgrade_is_declined_and_the_body_kept(site, piece):
    def post(name, chunked, offer=OFFER):
        body = json.dumps({"name": f"{name}-{piece}", "scopes": ["identify"]})
        framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
        head = f"Host: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Type: application/json\r\n{offer}"
        content = f"{len(body):x}\r\n{body}\r\n0\r\n\r\n" if chunked else body
        request = f"POST /keys HTTP/1.1\r\n{head}\r\n{framing}\r\n\r\n{content}".encode()
        for start in range(0, len(request), piece):
            connection.sendall(request[start : start + piece])
        reply = HTTPResponse(connection)
        reply.begin()
        assert json.load(reply)["name"] == f"{name}-{piece}"

    with socket.create_connection(("127.0.0.1", httpx.URL(site.url).port), 60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        post("sized", chunked=False)
        post("chunked", chunked=True)
        post("websocket", chunked=False, offer="Upgrade: websocket\r\nConnection: upgrade")
        post("last", chunked=False, offer=f"{OFFER}, close")


def test_curl_with_http2_trains_the_method_that_it_asks_for(site):
    options = ["--http2", "--silent", "--noproxy", "*", "--oauth2-bearer", ADMIN_KEY]
    command = [program("curl"), *options, "--json", '{"method": "s2dldp"}', f"{site.url}/train"]
    assert json.loads(subprocess.check_output(command))["recipe"]["method"] == "s2dldp"


@pytest.mark.parametrize("kept", ["", "/palms"])
def test_the_docs_and_the_console_work_under_a_prefix(site, kept):
    links = re.findall(r"""["'](/[^"']*)["']""", site.client.get(f"{kept}/docs").text)
    assert "/palms/openapi.json" in links
    for link in [*links, "/palms/", "/palms/console/main.js", "/palms/whoami"]:
        assert site.client.get(kept + link.removeprefix("/palms")).status_code == 200, link
    assert site.get(f"{kept}/openapi.json")["servers"] == [{"url": "/palms"}]


def test_only_a_listed_origin_may_call_and_it_can_read_errors(site):
    def preflight(origin):
        asked = {"Access-Control-Request-Method": "DELETE", "Access-Control-Request-Headers": "authorization"}
        return httpx.options(f"{site.url}/subjects/x", headers={"Origin": origin, **asked}, trust_env=False)

    assert preflight(APP).raise_for_status().headers["access-control-allow-origin"] == APP
    assert "access-control-allow-origin" not in preflight("https://other.example.com").headers
    refusal = site.client.get("/subjects/nobody", headers={"Origin": APP})
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (404, APP)
    assert "Retry-After" in refusal.headers["access-control-expose-headers"]


def test_by_default_no_origin_is_allowed_and_scripts_are_scripts_whatever_the_system_says(tmp_path):
    mimetypes.add_type("text/plain", ".js")  # As many a Windows registry has it.
    with run_replica(data_dir=tmp_path) as plain:
        script = plain.client.get("/console/main.js", headers={"Origin": APP})
    assert script.headers["content-type"].startswith("text/javascript")
    assert "access-control-allow-origin" not in script.headers


@pytest.mark.parametrize(
    "setting",
    [{"cors_origins": bad} for bad in ("*", "null", "app.example.com", f"{APP}/page")]
    + [{"root_path": bad} for bad in (f"{APP}/palms", "/a b", "/../x")],
)
def test_a_setting_that_could_never_match_is_refused(setting):
    with pytest.raises(ValidationError, match="such as"):
        Settings(**setting)
