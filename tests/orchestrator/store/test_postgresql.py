"""A PostgreSQL that cannot serve is refused at the start, and no setting or passing state ends the orchestrator."""

import asyncio
from contextlib import ExitStack

import psycopg
import pytest

from crewline.client import Job, State, errors
from harness.pgbouncer import pooled
from harness.postgres import new_database, running_postgres
from harness.stacks import eventually, history, step, unique

pytestmark = pytest.mark.wide

TEXT = "5 € in 東京 \\ 😀"


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def name(url):
    return url.rpartition("/")[2]


def new_user(url, options=""):
    """The URL for a user with no privilege, and its name."""
    user = unique("user").replace("-", "_")
    execute(url, f"CREATE ROLE {user} LOGIN {options}")
    return url.replace("postgres@", f"{user}@"), user


def refusal(stack, url, code=2):
    return stack.cli("runs", "list", code=code, CREWLINE_DATABASE_URL=url).stderr


def logged(stack, words):
    log = stack.home / "logs/orchestrator.log"
    return eventually(lambda: log.exists() and words in log.read_text())


async def carries_runs(client):
    runs = await asyncio.gather(*(client.run(Job("a/do", {"value": TEXT})) for _ in range(20)))
    assert {(run.state, run.result) for run in runs} == {(State.COMPLETED, TEXT)}


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_in_utf8_is_refused_untouched(new_stack, postgres_server, encoding):
    url = new_database(postgres_server, f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    message = refusal(new_stack(), url)
    assert name(url) in message and f"encoding {encoding}" in message and "--encoding=UTF8" in message
    assert execute(url, "SELECT count(*) FROM pg_stat_user_tables") == [(0,)]


async def test_no_setting_of_the_database_or_the_shell_changes_a_result(new_stack, postgres_url):
    settings = {
        "statement_timeout": "100ms",
        "lock_timeout": "1ms",
        "idle_session_timeout": "300ms",
        "default_transaction_isolation": "serializable",
        "synchronous_commit": "off",
        "extra_float_digits": "-10",
        "standard_conforming_strings": "off",
        "bytea_output": "escape",
        "client_encoding": "SQL_ASCII",
    }
    execute(
        postgres_url,
        "CREATE SCHEMA elsewhere",
        "CREATE TABLE seen (commit text)",
        f"ALTER DATABASE {name(postgres_url)} SET search_path = elsewhere",
        *(f"ALTER DATABASE {name(postgres_url)} SET {key} = '{x}'" for key, x in settings.items()),
    )
    stack = new_stack(CREWLINE_DATABASE_URL=postgres_url, PGCLIENTENCODING="LATIN1")
    async with stack.client() as client:
        await client.sessions.create("first")
        pid = stack.info["pid"]
        slow_and_watchful = """
            CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO public.seen VALUES (current_setting('synchronous_commit'));
                PERFORM pg_sleep(0.15);
                RETURN NULL;
            END $$;
            CREATE TRIGGER watch AFTER INSERT ON crewline_sessions EXECUTE FUNCTION watch()"""
        execute(postgres_url, "SET statement_timeout = 0; SET lock_timeout = 0", slow_and_watchful)
        assert (await client.sessions.create("slow", {"text": TEXT})).context == {"text": TEXT}
        await asyncio.gather(*(carries_runs(client) for _ in range(6)))
        # The second page starts from the exact time of the first page's last run.
        assert len({run.run_id async for run in client.runs()}) == 120
    assert execute(
        postgres_url, "SET statement_timeout = 0", "SELECT DISTINCT commit::bytea FROM public.seen"
    ) == [(b"on",)]
    assert stack.info["pid"] == pid
    assert "the database failed" not in (stack.home / "logs/orchestrator.log").read_text()


async def test_a_read_only_spell_is_waited_out_at_the_start_and_later(new_stack, postgres_url):
    def set_read_only(value):
        execute(
            postgres_url, f"ALTER DATABASE {name(postgres_url)} SET default_transaction_read_only = {value}"
        )

    stack = new_stack(CREWLINE_DATABASE_URL=postgres_url)
    async with stack.client() as client:
        set_read_only("on")
        starting = asyncio.create_task(client.start(Job("a/do", {"script": [["wait", "gate"]]})))
        await logged(stack, "is read-only; waiting")
        set_read_only("off")
        under_way = (await starting).run_id
        await stack.reached(under_way, "gate")
        pid = stack.info["pid"]

        # Connections that are opened from now on stay read-only for as long as they last.
        set_read_only("on")
        cut = (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'crewline %'"
        )
        execute(postgres_url, f"{cut} AND datname = current_database()")
        stack.open("gate")
        waiting = asyncio.gather(client.run(Job("a/do")), client.sessions.create("work"))
        await logged(stack, "the database failed")
        await logged(stack, "the lease was not renewed: cannot execute")
        assert (await client.get(under_way)).state is State.RUNNING
        set_read_only("off")

        assert (await waiting)[0].state is (await client.wait(under_way)).state is State.COMPLETED
        assert (stack.labels(under_way), stack.info["pid"]) == (["gate"], pid)


async def test_runs_go_on_through_a_failover_to_a_standby(new_stack):
    with running_postgres() as primary, running_postgres(standby_of=primary) as standby:
        synchronous = "ALTER SYSTEM SET synchronous_standby_names = '*'"
        execute(f"{primary.url}/postgres", synchronous, "SELECT pg_reload_conf()")
        url = f"postgresql://postgres@/postgres?host={standby.address}&host={primary.address}"
        stack = new_stack(CREWLINE_DATABASE_URL=url)
        async with stack.client() as client:
            run_id = (
                await client.start(stack.job({"one": step(["wait", "gate"]), "two": step(needs="one")}))
            ).run_id
            await stack.reached(run_id, "gate")
            pid = stack.info["pid"]
            primary.crash()
            stack.open("gate")
            await logged(stack, "the database failed")
            standby.promote()
            assert (await client.wait(run_id)).state is State.COMPLETED
            await carries_runs(client)
            assert (stack.labels(run_id), stack.info["pid"]) == (["gate"], pid)
            stack.kill()


async def test_a_standby_that_lagged_gets_no_run_with_holes_in_it(new_stack):
    with running_postgres() as primary, running_postgres(standby_of=primary) as standby:
        url = f"postgresql://postgres@/postgres?host={primary.address}&host={standby.address}"
        stack = new_stack(CREWLINE_DATABASE_URL=url, CREWLINE_LEASE_SECONDS="2")

        def stored(server, query):
            return execute(f"{server.url}/postgres", query)[0][0]

        async with stack.client() as client:
            steps = {"one": step(["wait", "first"]), "two": step(["wait", "second"], needs="one")}
            run_id = (await client.start(stack.job(steps))).run_id
            await stack.reached(run_id, "first")
            position = stored(primary, "SELECT pg_current_wal_flush_lsn()")
            await eventually(lambda: stored(standby, f"SELECT pg_last_wal_replay_lsn() >= '{position}'"))
            standby.crash()
            stack.open("first")
            await stack.reached(run_id, "second")
            beat = stored(primary, "SELECT beat FROM crewline_replicas")
            await eventually(lambda: stored(primary, "SELECT beat FROM crewline_replicas") > beat + 1)
            primary.crash()
            stack.open("second")
            standby.start()
            standby.promote()

            await logged(stack, "lost its latest writes")
            run = await client.wait(run_id)
            assert [x.state for x in (run, *run.steps)] == [State.COMPLETED] * 3
            assert [x.sequence for x in await history(client, run_id)] == list(
                range(1, run.last_sequence + 1)
            )
        stack.kill()
        (stack.home / "logs/orchestrator.log").unlink()


@pytest.mark.parametrize("in_turn", [0, 1])
def test_a_pooler_in_transaction_mode_is_refused(new_stack, postgres_url, in_turn):
    with pooled(postgres_url, pool_mode="transaction", server_round_robin=in_turn) as url:
        with ExitStack() as others:
            for _ in range(2):
                others.enter_context(psycopg.connect(url)).execute("SELECT 1")
        message = refusal(new_stack(), url)
    assert "transaction mode" in message and "pool_mode = session" in message


async def test_a_pooler_in_session_mode_works(new_stack, postgres_url):
    with pooled(postgres_url, pool_mode="session") as url:
        stack = new_stack(CREWLINE_DATABASE_URL=url)
        async with stack.client() as client:
            await carries_runs(client)
        stack.kill()


def test_a_user_who_lacks_something_is_told_what(new_stack, postgres_url):
    stack, (url, user) = new_stack(), new_user(postgres_url, "CONNECTION LIMIT 3")
    assert "connection limit of 3" in refusal(stack, url)
    execute(
        postgres_url, f"ALTER ROLE {user} CONNECTION LIMIT 9", f"ALTER ROLE {user} SET search_path = nowhere"
    )
    assert "no schema on this user's search_path" in refusal(stack, url)
    execute(
        postgres_url, f"ALTER ROLE {user} RESET search_path", "REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    )
    assert "permission denied for schema public" in refusal(stack, url, code=1)
    execute(postgres_url, f"GRANT CREATE ON SCHEMA public TO {user}")
    message = refusal(stack, url, code=1)
    assert "permission denied for database" in message and "grant CREATE on the database" in message
    # DBOS logs its own failure to start.
    (stack.home / "logs/orchestrator.log").unlink()

    execute(postgres_url, f"GRANT CREATE ON DATABASE {name(url)} TO {user}")
    assert stack.json("call", "a/do", "-p", "value=ok", CREWLINE_DATABASE_URL=url)["result"] == "ok"
    stack.cli("down")
    execute(
        postgres_url,
        f"ALTER ROLE {user} CONNECTION LIMIT -1",
        f"REVOKE INSERT ON crewline_events FROM {user}",
    )
    assert "the table crewline_events" in refusal(stack, url, code=1)
    execute(
        postgres_url,
        f"CREATE SCHEMA other AUTHORIZATION {user}",
        f"ALTER ROLE {user} SET search_path = other",
    )
    assert "tables in the schema public" in refusal(stack, url)


async def test_runs_wait_for_a_revoked_privilege_and_calls_name_it(new_stack, postgres_url):
    url, user = new_user(postgres_url)
    execute(
        postgres_url, f"ALTER DATABASE {name(url)} OWNER TO {user}", f"GRANT ALL ON SCHEMA public TO {user}"
    )
    stack = new_stack(CREWLINE_DATABASE_URL=url)
    async with stack.client() as client:
        run_id = (await client.start(Job("a/do", {"script": [["wait", "gate"]]}))).run_id
        await stack.reached(run_id, "gate")
        for tables in ("crewline_events", "ALL TABLES IN SCHEMA public"):
            execute(postgres_url, f"REVOKE ALL ON {tables} FROM {user}")
            with pytest.raises(errors.DatabaseUnusable, match=f"{name(url)} .* privileges"):
                await client.start(Job("a/do"))
        stack.open("gate")
        await logged(stack, "permission denied for table crewline_replicas")
        execute(postgres_url, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {user}")
        assert (await client.wait(run_id)).state is State.COMPLETED
        assert stack.labels(run_id) == ["gate"]


async def test_damage_is_named_and_does_not_end_the_orchestrator(new_stack, postgres_url):
    stack = new_stack(CREWLINE_DATABASE_URL=postgres_url)
    damage = """
        CREATE FUNCTION damaged() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN RAISE EXCEPTION 'invalid page in block 0' USING ERRCODE = 'data_corrupted'; END $$;
        CREATE TRIGGER damaged BEFORE INSERT ON crewline_events EXECUTE FUNCTION damaged()"""
    async with stack.client() as client:
        done = await client.run(Job("a/do"))
        pid, under_way = stack.info["pid"], await client.start(Job("a/do", {"script": [["wait", "gate"]]}))
        await stack.reached(under_way.run_id, "gate")
        execute(postgres_url, damage)
        stack.open("gate")
        for call in (client.wait(under_way.run_id), client.run(Job("a/do"))):
            with pytest.raises(errors.DatabaseUnusable, match=f"{name(postgres_url)} .* is damaged"):
                await call
        assert (await client.get(done.run_id)).state is State.COMPLETED
    assert stack.info["pid"] == pid
    stack.cli("down")
    (stack.home / "logs/orchestrator.log").unlink()
