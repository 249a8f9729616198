import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from crewline.config.configuration import plugin_agents
from crewline.deployment.secrets import provide
from crewline.protocol.errors import ConfigurationError
from harness.stacks import CREWLINE, ROOT


def contents(folder):
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def certificate(file):
    return x509.load_pem_x509_certificate(file.read_bytes())


def accepts(trusting, holder, name=None, at=None):
    """Whether the service in `trusting` takes `holder` for the server of that name, or else for a client."""
    policy = PolicyBuilder().store(Store([certificate(trusting / "ca.crt")])).time(at or datetime.now(UTC))
    try:
        verifier = policy.build_server_verifier(name) if name else policy.build_client_verifier()
        return bool(verifier.verify(certificate(holder / "tls.crt"), []))
    except VerificationError:
        return False


def test_each_secret_is_only_where_it_is_needed(tmp_path):
    provide(tmp_path, ["greeter"])
    files = contents(tmp_path)

    def holders(path):
        return {name.rpartition("/")[0] for name, content in files.items() if files[path] in content}

    assert holders("authority/ca.key") == {"authority"}
    assert holders("orchestrator/token") == {"orchestrator", "client"}
    assert holders("postgres/password") == {"postgres", "orchestrator"}
    assert holders("grafana/password") == {"grafana"}
    assert set(contents(tmp_path / "gateway")) == {"ca.crt", "tls.crt", "tls.key"}
    for folder in (f"agents/{name}" for name in [*plugin_agents(), "greeter"]):
        assert set(contents(tmp_path / folder)) == {"ca.crt", "tls.crt", "tls.key", "token"}
        assert holders(f"{folder}/token") == {folder, "orchestrator"}
        assert holders(f"{folder}/tls.key") == {folder}
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in files if "/" in name} == {0o600}
    assert not re.search("authority|client", files["kustomization.yaml"].decode())


def test_a_certificate_is_good_only_for_its_own_name_and_use(tmp_path):
    provide(tmp_path, hosts=["Crewline.Example.com.", "192.0.2.7"])
    orchestrator, tester, client = (tmp_path / x for x in ("orchestrator", "agents/tester", "client"))
    for name in ("orchestrator", "localhost", "crewline.example.com"):
        assert accepts(client, orchestrator, x509.DNSName(name))
        assert not accepts(orchestrator, tester, x509.DNSName(name))
        assert not accepts(orchestrator, client, x509.DNSName(name))
    assert accepts(client, orchestrator, x509.IPAddress(ip_address("192.0.2.7")))
    assert accepts(orchestrator, tester, x509.DNSName("tester"))
    assert not accepts(orchestrator, tester, x509.DNSName("reviewer"))
    assert accepts(tester, orchestrator) and not accepts(orchestrator, tester)


def test_the_gateway_serves_under_its_own_names_and_may_call_the_orchestrator(tmp_path):
    provide(tmp_path, hosts=["api.example.com"], gateway_hosts=["console.example.com"])
    orchestrator, gateway, client = (tmp_path / x for x in ("orchestrator", "gateway", "client"))
    names = ("gateway", "localhost", "console.example.com", "orchestrator", "api.example.com")
    assert [accepts(client, gateway, x509.DNSName(name)) for name in names] == [True] * 3 + [False] * 2
    assert accepts(orchestrator, gateway)


def test_a_second_run_changes_nothing_and_a_new_agent_changes_nothing_old(tmp_path):
    provide(tmp_path, ["greeter"], ["crewline.example.com"])
    (tmp_path / "orchestrator/tokens.toml").write_text("# edited\n")
    before = contents(tmp_path)
    assert provide(tmp_path).written == [] and contents(tmp_path) == before
    assert {"greeter", "mail"} < set(provide(tmp_path, ["mail"]).agents)
    after = contents(tmp_path)
    assert [name for name in before if before[name] != after[name]] == ["kustomization.yaml"]


@pytest.mark.parametrize(
    ("days", "renew", "renewed"),
    [
        (240, False, set()),
        (0, True, {"tls.crt"}),
        (250, False, {"tls.crt"}),
        (3300, False, {"tls.crt", "ca.crt"}),
    ],
)
def test_a_renewal_replaces_only_certificates_and_old_clients_still_trust_them(
    tmp_path, days, renew, renewed
):
    folder, old = tmp_path / "secrets", tmp_path / "old"
    provide(folder, hosts=["crewline.example.com"])
    old.mkdir()
    (old / "ca.crt").write_bytes((folder / "client/ca.crt").read_bytes())
    later = datetime.now(UTC) + timedelta(days)
    done = provide(folder, renew=renew, now=later)
    assert {file.name for file in done.written} == renewed
    assert done.expires > later + timedelta(120)
    assert accepts(old, folder / "orchestrator", x509.DNSName("crewline.example.com"), later)


def test_what_was_deleted_after_a_leak_is_replaced_everywhere(tmp_path):
    provide(tmp_path)
    before = contents(tmp_path)
    for name in ("authority/ca.key", "authority/ca.crt", "agents/tester/tls.key", "agents/tester/token"):
        (tmp_path / name).unlink()
    provide(tmp_path)
    after = contents(tmp_path)
    assert after["orchestrator/tester.token"] == after["agents/tester/token"] != before["agents/tester/token"]
    assert all(after[name] != before[name] for name in before if name.endswith(".crt"))
    assert accepts(tmp_path / "orchestrator", tmp_path / "agents/tester", x509.DNSName("tester"))
    assert after["postgres/password"] == before["postgres/password"]


def test_runs_at_once_agree(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(provide, [tmp_path] * 3))
    assert sum(bool(x.written) for x in results) == 1 and provide(tmp_path).written == []


def test_the_group_reads_only_what_services_mount(tmp_path):
    provide(tmp_path, group_reads=True)
    modes = {name: (tmp_path / name).stat().st_mode & 0o777 for name in contents(tmp_path) if "/" in name}
    assert all(mode == (0o600 if re.match("authority|client", x) else 0o640) for x, mode in modes.items())


@pytest.mark.parametrize(
    "options",
    [{"agents": [x]} for x in ("../up", "My_agent", "orchestrator", "gateway", "postgres", "a\n", "")]
    + [{"hosts": [x]} for x in ("example.com:7420", "https://example.com", "пример.рф", "")],
)
def test_a_bad_name_is_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(ConfigurationError, match="host name"):
        provide(tmp_path / "secrets", **options)
    assert not (tmp_path / "secrets").exists()


def test_a_folder_of_other_files_and_a_damaged_key_are_left_alone(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    with pytest.raises(ConfigurationError, match="holds other files"):
        provide(tmp_path)
    provide(tmp_path / "new")
    (tmp_path / "new/authority/ca.key").write_text("cut short")
    before = contents(tmp_path)
    with pytest.raises(ConfigurationError, match=r"ca\.key should hold"):
        provide(tmp_path / "new")
    assert contents(tmp_path) == before


def test_the_command_reports_what_it_wrote_and_git_sees_none_of_it(tmp_path):
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    line = [CREWLINE, "secrets", "kept", "--agent", "greeter", "--json"]
    report = json.loads(subprocess.check_output(line, cwd=tmp_path))
    assert "agents/greeter/tls.key" in report["written"] and "greeter" in report["agents"]
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_the_deployed_orchestrator_is_told_of_every_built_in_agent():
    text = (ROOT / "k8s/base/crewline.toml").read_text()
    assert re.findall(r"\[agents\.(\w+)\]", text) == sorted(plugin_agents())
