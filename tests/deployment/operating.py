"""The command line as docs/operate/operations.md sets it up, in a container of its own."""

import json
import re
import ssl

import httpx

from deployment.containers import Container
from harness.stacks import ROOT

CRM = "Create a CRM with customers, products and orders"
MANUAL = ROOT / "docs/operate/operations.md"


def example(language, beginning):
    """The manual's block of code that begins so."""
    return re.search(rf"(?s)```{language}\n({re.escape(beginning)}.*?)```", MANUAL.read_text())[1]


class Operator:
    def __init__(self, image, network, credentials):
        self.folder = network.folder / "operator"
        self.folder.mkdir()
        self._credentials = credentials
        lines = example("sh", "export CREWLINE_ADDRESS").replace("$PWD/secrets", "/secrets")
        env = dict(re.findall(r"(\w+)=(\S+)", lines)) | {"CREWLINE_HOME": "/work/home"}
        # The name stands in for the published port.
        env["CREWLINE_ADDRESS"] = env["CREWLINE_ADDRESS"].replace("localhost", "orchestrator")
        mounts = {"/secrets/client": (credentials, True), "/work": (self.folder, False)}
        self.container = network.join(Container("operator", image, [], env, mounts, user="0:0", cwd="/work"))

    def json(self, *arguments, **options):
        return json.loads(self.container.run("crewline", *arguments, "--json", **options).stdout)

    def https(self, gateway):
        """A client with no certificate, which comes through the published port."""

        def to_the_container(request):
            request.url = request.url.copy_with(host=gateway.address)
            request.extensions["sni_hostname"] = "localhost"

        return httpx.Client(
            base_url="https://localhost:7422",
            headers={"host": "localhost:7422"},
            verify=ssl.create_default_context(cafile=self._credentials / "ca.crt"),
            event_hooks={"request": [to_the_container]},
            trust_env=False,
            timeout=60,
        )

    def find_in_the_console(self, gateway, run_id):
        """This also shows that the installed package has the console's templates and static files."""
        with self.https(gateway) as http:
            assert http.post("/sign-in", data={"token": "wrong"}).status_code == 401
            signed_in = http.post("/sign-in", data={"token": (self._credentials / "token").read_text()})
            cookie = {"cookie": signed_in.headers["set-cookie"].partition(";")[0]}
            page = http.get("/runs", headers=cookie).raise_for_status().text
            files = re.findall(r'"(/static/[^"]+)"', page)
            assert run_id in page and {http.get(path).status_code for path in files} == {200}

    def create_the_crm(self):
        run = self.json("create", CRM, "--out", "crm", "--yes")
        tests = run["result"]["tests"]
        assert (run["state"], run["gaps"], tests["tests_failed"]) == ("COMPLETED", [], 0)
        assert tests["tests_passed"] > 50 and (self.folder / "crm/solution/mvp/uv.lock").is_file()
        return run


def faults(container):
    """What it logged as an error, or as a crash."""
    lines = container.log.read_text().splitlines()
    return [line for line in lines if re.search(r'"level": ?"(error|critical)"|^Traceback', line)]
