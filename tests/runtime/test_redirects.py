import httpx

from terret_cli.api.transport import Transport
from tests.support.world import bare


async def test_the_gate_sends_the_proposers_paths_to_its_own_host(sqlite_world):
    urls = {"gate": "https://terret.example.com", "proposer": "https://proposer.terret.example.com"}
    gate = await sqlite_world.start(bare("gate"), public_urls=urls)

    response = await gate.http("author").get("http://terret/proposer/v1/a%20b?limit=1")

    assert response.status_code == 307
    assert response.headers["location"] == "https://proposer.terret.example.com/proposer/v1/a%20b?limit=1"


def test_the_command_line_finds_the_proposer_from_the_common_address():
    def answer(request):
        if request.url.host == "common":
            return httpx.Response(307, headers={"Location": f"https://own{request.url.path}"})
        return httpx.Response(200, json=request.headers["Authorization"])

    transport = Transport({"proposer": "https://common"}, {}, token="secret")
    transport._http = httpx.Client(transport=httpx.MockTransport(answer))

    assert transport.get("author", "/proposer/v1/feeds", str) == "Bearer secret"
