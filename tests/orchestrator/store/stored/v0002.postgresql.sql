SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA dbos;
CREATE FUNCTION dbos.enqueue_workflow(workflow_name text, queue_name text, positional_args json[] DEFAULT ARRAY[]::json[], named_args json DEFAULT '{}'::json, class_name text DEFAULT NULL::text, config_name text DEFAULT NULL::text, workflow_id text DEFAULT NULL::text, app_version text DEFAULT NULL::text, timeout_ms bigint DEFAULT NULL::bigint, deadline_epoch_ms bigint DEFAULT NULL::bigint, deduplication_id text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, queue_partition_key text DEFAULT NULL::text, authenticated_user text DEFAULT NULL::text, authenticated_roles text DEFAULT NULL::text, delay_until_epoch_ms bigint DEFAULT NULL::bigint, application_name text DEFAULT NULL::text, object_name text DEFAULT NULL::text, object_id text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_workflow_id TEXT;
    v_serialized_inputs TEXT;
    v_owner_xid TEXT;
    v_recovery_attempts INT4 := 0;
    v_priority INT4;
    v_status TEXT;
BEGIN
    -- Validate required parameters
    IF workflow_name IS NULL OR workflow_name = '' THEN
        RAISE EXCEPTION 'Workflow name cannot be null or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'Queue name cannot be null or empty';
    END IF;
    IF named_args IS NOT NULL AND jsonb_typeof(named_args::jsonb) != 'object' THEN
        RAISE EXCEPTION 'Named args must be a JSON object';
    END IF;
    IF workflow_id IS NOT NULL AND workflow_id = '' THEN
        RAISE EXCEPTION 'Workflow ID cannot be an empty string if provided.';
    END IF;
    IF delay_until_epoch_ms IS NOT NULL AND delay_until_epoch_ms < 0 THEN
        RAISE EXCEPTION 'delay_until_epoch_ms must be >= 0';
    END IF;
    IF (object_name IS NULL) != (object_id IS NULL) THEN
        RAISE EXCEPTION 'object_name and object_id must be given together';
    END IF;
    IF object_name = '' OR object_id = '' THEN
        RAISE EXCEPTION 'object_name and object_id cannot be empty strings';
    END IF;
    IF object_name IS NOT NULL AND (class_name IS NOT NULL OR config_name IS NOT NULL) THEN
        RAISE EXCEPTION 'object_name and object_id cannot be combined with class_name or config_name';
    END IF;
    v_workflow_id := COALESCE(workflow_id, gen_random_uuid()::TEXT);
    v_owner_xid := gen_random_uuid()::TEXT;
    v_priority := COALESCE(priority, 0);
    v_serialized_inputs := json_build_object(
        'positionalArgs', positional_args,
        'namedArgs', named_args
    )::TEXT;
    v_status := CASE WHEN delay_until_epoch_ms IS NULL THEN 'ENQUEUED' ELSE 'DELAYED' END;
    INSERT INTO "dbos".workflow_status (
        workflow_uuid, status,
        name, class_name, config_name,
        queue_name, deduplication_id, priority, queue_partition_key,
        application_version,
        recovery_attempts,
        workflow_timeout_ms, workflow_deadline_epoch_ms,
        parent_workflow_id, owner_xid, serialization,
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    ) VALUES (
        v_workflow_id, v_status,
        workflow_name, class_name, config_name,
        queue_name, deduplication_id, v_priority, queue_partition_key,
        app_version,
        v_recovery_attempts,
        timeout_ms, deadline_epoch_ms,
        NULL, v_owner_xid, 'portable_json',
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    )
    ON CONFLICT (workflow_uuid)
    DO UPDATE SET
        updated_at = EXCLUDED.updated_at;
    INSERT INTO "dbos".workflow_input (
        workflow_uuid, inputs
    ) VALUES (
        v_workflow_id, v_serialized_inputs
    )
    ON CONFLICT (workflow_uuid) DO NOTHING;
    RETURN v_workflow_id;
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'DBOS queue duplicated'
            USING DETAIL = format('Workflow %s with queue %s and deduplication ID %s already exists', v_workflow_id, queue_name, deduplication_id),
                ERRCODE = 'unique_violation';
END;
$$;
CREATE FUNCTION dbos.send_message(destination_id text, message json, topic text DEFAULT NULL::text, message_id text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_topic TEXT := COALESCE(topic, '__null__topic__');
    v_message_id TEXT := COALESCE(message_id, gen_random_uuid()::TEXT);
BEGIN
    INSERT INTO "dbos".notifications (
        destination_uuid, topic, message, message_uuid, serialization
    ) VALUES (
        destination_id, v_topic, message, v_message_id, 'portable_json'
    )
    ON CONFLICT (message_uuid) DO NOTHING;
    UPDATE "dbos".workflow_status
    -- Status is tested in SET, not WHERE, so the planner cannot scan idx_workflow_status_suspended.
    SET delay_until_epoch_ms = CASE WHEN status = 'SUSPENDED' THEN 0 ELSE delay_until_epoch_ms END
    WHERE workflow_uuid = destination_id
        AND suspend_key = v_topic;
EXCEPTION
    WHEN foreign_key_violation THEN
        RAISE EXCEPTION 'DBOS non-existent workflow'
            USING DETAIL = format('Destination workflow %s does not exist', destination_id),
                ERRCODE = 'foreign_key_violation';
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dbos.application_versions (
    version_id text NOT NULL,
    version_name text NOT NULL,
    version_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text
);
CREATE TABLE dbos.dbos_migrations (
    version bigint NOT NULL
);
CREATE TABLE dbos.durable_object_state (
    application_name text NOT NULL,
    object_name text NOT NULL,
    object_id text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.event_dispatch_kv (
    service_name text NOT NULL,
    workflow_fn_name text NOT NULL,
    key text NOT NULL,
    value text,
    update_seq numeric(38,0),
    update_time numeric(38,15)
);
CREATE TABLE dbos.external_objects (
    object_key text NOT NULL,
    store_id text NOT NULL,
    workflow_uuid text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE dbos.notifications (
    message_uuid text DEFAULT gen_random_uuid() NOT NULL,
    destination_uuid text NOT NULL,
    topic text,
    message text NOT NULL,
    created_at_epoch_ms bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    serialization text,
    consumed boolean DEFAULT false NOT NULL,
    consumed_by_function_id integer
);
CREATE TABLE dbos.operation_outputs (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    function_name text DEFAULT ''::text NOT NULL,
    output text,
    error text,
    child_workflow_id text,
    started_at_epoch_ms bigint,
    completed_at_epoch_ms bigint,
    serialization text,
    application_name text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.queues (
    queue_id text DEFAULT (gen_random_uuid())::text NOT NULL,
    name text NOT NULL,
    concurrency integer,
    worker_concurrency integer,
    rate_limit_max integer,
    rate_limit_period_sec double precision,
    priority_enabled boolean DEFAULT false NOT NULL,
    partition_queue boolean DEFAULT false NOT NULL,
    polling_interval_sec double precision DEFAULT 1.0 NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text,
    partition_concurrency integer,
    partition_worker_concurrency integer,
    partition_rate_limit_max integer,
    partition_rate_limit_period_sec double precision
);
CREATE TABLE dbos.streams (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    "offset" integer NOT NULL,
    function_id integer DEFAULT 0 NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events_history (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_input (
    workflow_uuid text NOT NULL,
    inputs text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_output (
    workflow_uuid text NOT NULL,
    output text,
    error text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_schedules (
    schedule_id text NOT NULL,
    schedule_name text NOT NULL,
    workflow_name text NOT NULL,
    workflow_class_name text,
    schedule text NOT NULL,
    status text DEFAULT 'ACTIVE'::text NOT NULL,
    context text NOT NULL,
    last_fired_at text,
    automatic_backfill boolean DEFAULT false NOT NULL,
    cron_timezone text,
    queue_name text,
    application_name text,
    object_name text,
    object_id text,
    queue_partition_key text
);
CREATE TABLE dbos.workflow_status (
    workflow_uuid text NOT NULL,
    status text,
    name text,
    authenticated_user text,
    assumed_role text,
    authenticated_roles text,
    request text,
    output text,
    error text,
    executor_id text,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    application_version text,
    application_id text,
    class_name character varying(255) DEFAULT NULL::character varying,
    config_name character varying(255) DEFAULT NULL::character varying,
    recovery_attempts bigint DEFAULT 0,
    queue_name text,
    workflow_timeout_ms bigint,
    workflow_deadline_epoch_ms bigint,
    inputs text,
    started_at_epoch_ms bigint,
    deduplication_id text,
    priority integer DEFAULT 0 NOT NULL,
    queue_partition_key text,
    forked_from text,
    owner_xid text,
    parent_workflow_id text,
    serialization text,
    delay_until_epoch_ms bigint,
    was_forked_from boolean DEFAULT false NOT NULL,
    rate_limited boolean DEFAULT false NOT NULL,
    completed_at bigint,
    attributes jsonb,
    schedule_name text,
    debounce_deadline_epoch_ms bigint,
    is_debounced boolean DEFAULT false NOT NULL,
    application_name text,
    creator_xid text,
    suspend_key text,
    archive_pending boolean,
    result_waiter_ids text[],
    object_name text,
    object_id text
);
CREATE TABLE public.crewline_blobs (
    sha256 text NOT NULL,
    size bigint NOT NULL,
    whole boolean NOT NULL,
    used_at double precision NOT NULL
);
CREATE TABLE public.crewline_chunks (
    sha256 text NOT NULL,
    "position" integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.crewline_contexts (
    session_id text NOT NULL,
    version text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.crewline_documents (
    run_id text NOT NULL,
    name text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.crewline_events (
    run_id text NOT NULL,
    sequence bigint NOT NULL,
    "time" double precision NOT NULL,
    type text NOT NULL,
    step_id text NOT NULL,
    message text NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.crewline_letters (
    id text NOT NULL,
    sender text NOT NULL,
    recipient text NOT NULL,
    run_id text NOT NULL,
    caller text NOT NULL,
    request bytea NOT NULL,
    answer text
);
CREATE TABLE public.crewline_replicas (
    id text NOT NULL,
    beat bigint NOT NULL,
    lease_seconds double precision NOT NULL
);
CREATE TABLE public.crewline_run_snapshots (
    run_id text NOT NULL,
    snapshot text NOT NULL
);
CREATE TABLE public.crewline_runs (
    id text NOT NULL,
    request_id text NOT NULL,
    session_id text NOT NULL,
    state text NOT NULL,
    started_at double precision NOT NULL,
    ended_at double precision,
    body text NOT NULL,
    replica text,
    approvals integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.crewline_sessions (
    id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.crewline_steps (
    run_id text NOT NULL,
    "position" integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.crewline_version (
    version_num character varying(32) NOT NULL
);
INSERT INTO dbos.application_versions VALUES ('0733c31f-5edc-4095-b29e-72dcf171ae18', '1', 1798895468462, 1798895468462, 'crewline');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.workflow_input VALUES ('8206353c3336649d:b77e951f2b9e40368fe603ed461d8561', '{"namedArgs":{},"positionalArgs":["8206353c3336649d"]}', 1798895469103);
INSERT INTO dbos.workflow_input VALUES ('7a89e456b02631da:5c9253a2ef404834bfaa9b4d4b791579', '{"namedArgs":{},"positionalArgs":["7a89e456b02631da"]}', 1798895469195);
INSERT INTO dbos.workflow_input VALUES ('071ff195ed9c8c19:236ed51667e64db584f51503cdc95f93', '{"namedArgs":{},"positionalArgs":["071ff195ed9c8c19"]}', 1798895469297);
INSERT INTO dbos.workflow_input VALUES ('a9208655f1f1769f:fbd50f4a6be542b2a40f6879f120b686', '{"namedArgs":{},"positionalArgs":["a9208655f1f1769f"]}', 1798895469418);
INSERT INTO dbos.workflow_input VALUES ('ee24cce4980cd38c:858b6d4a96964f6abfa68b22a55710e7', '{"namedArgs":{},"positionalArgs":["ee24cce4980cd38c"]}', 1798895470047);
INSERT INTO dbos.workflow_input VALUES ('be7651ba08c95b17:1c2758a4d0b04149a86ba05b2370bcff', '{"namedArgs":{},"positionalArgs":["be7651ba08c95b17"]}', 1798895470207);
INSERT INTO dbos.workflow_output VALUES ('8206353c3336649d:b77e951f2b9e40368fe603ed461d8561', 'null', NULL, 1798895469188);
INSERT INTO dbos.workflow_output VALUES ('7a89e456b02631da:5c9253a2ef404834bfaa9b4d4b791579', 'null', NULL, 1798895469276);
INSERT INTO dbos.workflow_output VALUES ('071ff195ed9c8c19:236ed51667e64db584f51503cdc95f93', 'null', NULL, 1798895469379);
INSERT INTO dbos.workflow_output VALUES ('a9208655f1f1769f:fbd50f4a6be542b2a40f6879f120b686', 'null', NULL, 1798895470022);
INSERT INTO dbos.workflow_output VALUES ('ee24cce4980cd38c:858b6d4a96964f6abfa68b22a55710e7', 'null', NULL, 1798895470150);
INSERT INTO dbos.workflow_status VALUES ('8206353c3336649d:b77e951f2b9e40368fe603ed461d8561', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895469102, 1798895469188, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895469188, 'null', NULL, NULL, false, 'crewline', '16276626-90d8-4c73-bc77-80a7ff194d84', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('7a89e456b02631da:5c9253a2ef404834bfaa9b4d4b791579', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895469194, 1798895469276, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895469276, 'null', NULL, NULL, false, 'crewline', '5690431a-19b2-43fb-96b2-7170e5f67695', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('071ff195ed9c8c19:236ed51667e64db584f51503cdc95f93', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895469294, 1798895469379, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895469379, 'null', NULL, NULL, false, 'crewline', 'c2836d50-7b3c-41f6-90cc-6377287bd718', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('a9208655f1f1769f:fbd50f4a6be542b2a40f6879f120b686', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895469417, 1798895470022, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895470022, 'null', NULL, NULL, false, 'crewline', 'bdb2b16c-68c0-44d8-ad41-b16d8da94fc4', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('ee24cce4980cd38c:858b6d4a96964f6abfa68b22a55710e7', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895470043, 1798895470150, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895470150, 'null', NULL, NULL, false, 'crewline', '51eb3235-b334-4f16-848f-4d7319867555', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('be7651ba08c95b17:1c2758a4d0b04149a86ba05b2370bcff', 'PENDING', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'c09dfdb0fe6d', 1798895470207, 1798895470207, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '79d610ed-987c-4d7b-a5bd-415fd823a8b2', NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'crewline', '79d610ed-987c-4d7b-a5bd-415fd823a8b2', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.crewline_blobs VALUES ('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96', 4, true, 1798895469.1466799);
INSERT INTO public.crewline_blobs VALUES ('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f', 89, true, 1798895469.155922);
INSERT INTO public.crewline_blobs VALUES ('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a', 5, true, 1798895469.23878);
INSERT INTO public.crewline_blobs VALUES ('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98', 89, true, 1798895469.2508647);
INSERT INTO public.crewline_blobs VALUES ('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e', 5, true, 1798895469.4541905);
INSERT INTO public.crewline_blobs VALUES ('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018', 93, true, 1798895469.4626055);
INSERT INTO public.crewline_chunks VALUES ('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96', 0, '\x6b657074');
INSERT INTO public.crewline_chunks VALUES ('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f', 0, '\x7b22612e747874223a5b2237396630373661626464313961373532646237323637626666663266393032323136316431323064656139313966646163613266666466633234636138633936222c342c66616c73652c22225d7d');
INSERT INTO public.crewline_chunks VALUES ('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a', 0, '\x7361766564');
INSERT INTO public.crewline_chunks VALUES ('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98', 0, '\x7b22622e747874223a5b2264383163353566343963356262306433366263313165333936366563346566616236366638646665666262633137363131363163613964323330653534363661222c352c66616c73652c22225d7d');
INSERT INTO public.crewline_chunks VALUES ('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e', 0, '\x6669727374');
INSERT INTO public.crewline_chunks VALUES ('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018', 0, '\x7b2264726166742e747874223a5b2261373933376236346238636161353866303337323162623662616366356337386362323335666562653065373062316238346364393935343134363161303865222c352c66616c73652c22225d7d');
INSERT INTO public.crewline_contexts VALUES ('shop', '29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60', '{"project":"Лавка","password":"hunter2"}');
INSERT INTO public.crewline_contexts VALUES ('shop', '2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb', '{"project":"Лавка","history":["one"]}');
INSERT INTO public.crewline_contexts VALUES ('shop', '60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d', '{"project":"Лавка","history":["one",0]}');
INSERT INTO public.crewline_contexts VALUES ('shop', '94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b', '{"project":"Лавка","history":["one",1]}');
INSERT INTO public.crewline_contexts VALUES ('shop', '94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b', '{"project":"Лавка","history":["one",2]}');
INSERT INTO public.crewline_contexts VALUES ('shop', '26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3', '{"project":"Лавка","history":["one",3]}');
INSERT INTO public.crewline_contexts VALUES ('shop', '87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14', '{"project":"Лавка","history":["one",4]}');
INSERT INTO public.crewline_contexts VALUES ('shop', 'cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06', '{"project":"Лавка","history":["one",5]}');
INSERT INTO public.crewline_contexts VALUES ('old', '2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd', '{"n":1}');
INSERT INTO public.crewline_documents VALUES ('8206353c3336649d', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","a.txt","kept"]],"value":9007199254740993}}},"output":"${{ steps.one.result }}"},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO public.crewline_documents VALUES ('8206353c3336649d', 'result', '9007199254740993');
INSERT INTO public.crewline_documents VALUES ('7a89e456b02631da', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","b.txt","saved"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["read"]],"value":null},"needs":["one"],"approval":"Go?"}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('071ff195ed9c8c19', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null},"undo":{"skill":"a/do","with":{"script":[["note","undo one"]],"value":null}}},"two":{"skill":"a/do","with":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('071ff195ed9c8c19', 'result', 'null');
INSERT INTO public.crewline_documents VALUES ('a9208655f1f1769f', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null}}}},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO public.crewline_documents VALUES ('ee24cce4980cd38c', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["wait","pause"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["note","two"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('be7651ba08c95b17', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_events VALUES ('8206353c3336649d', 1, 1798895469.10871, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('8206353c3336649d', 2, 1798895469.1266217, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('8206353c3336649d', 3, 1798895469.126638, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('8206353c3336649d', 4, 1798895469.1594903, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.003766144,"memory_used_bytes":63307776,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('8206353c3336649d', 5, 1798895469.1596406, 'run_state', '', 'COMPLETED', '{"state":"COMPLETED"}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 1, 1798895469.206617, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 2, 1798895469.2191114, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 3, 1798895469.2191272, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 4, 1798895469.252188, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.001774006,"memory_used_bytes":63344640,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 5, 1798895469.252383, 'approval_requested', 'two', 'Go?', '{"skill":"a/do"}');
INSERT INTO public.crewline_events VALUES ('7a89e456b02631da', 6, 1798895469.2524402, 'run_state', '', 'waiting for an approval', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 1, 1798895469.2974863, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 2, 1798895469.3092825, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 3, 1798895469.3092954, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 4, 1798895469.3284404, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.00132667,"memory_used_bytes":63348736,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 5, 1798895469.328606, 'skill_started', 'two', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 6, 1798895469.3428617, 'skill_failed', 'two', 'BROKEN: BROKEN on purpose', '{"skill":"a/do","attempt":1,"code":"BROKEN","final":true}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 7, 1798895469.3430858, 'skill_started', 'one:undo', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 8, 1798895469.3585246, 'skill_completed', 'one:undo', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000372186,"memory_used_bytes":63356928,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('071ff195ed9c8c19', 9, 1798895469.3585813, 'run_state', '', 'FAILED', '{"state":"FAILED"}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 1, 1798895469.4186814, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 2, 1798895469.4304643, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 3, 1798895469.4304752, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 4, 1798895469.4818652, 'skill_started', 'one/do', 'started', '{"skill":"b/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 5, 1798895469.9827268, 'skill_completed', 'one/do', 'completed', '{"skill":"b/do","attempt":1,"skipped":false,"seconds":0.007487643,"memory_used_bytes":63434752,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 6, 1798895469.9994576, 'approval_requested', 'one', 'Send it?', '{"skill":"a/do"}');
INSERT INTO public.crewline_events VALUES ('a9208655f1f1769f', 7, 1798895469.9997861, 'run_state', '', 'waiting for an approval', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('ee24cce4980cd38c', 1, 1798895470.0501513, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('ee24cce4980cd38c', 2, 1798895470.072445, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('ee24cce4980cd38c', 3, 1798895470.0724587, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('ee24cce4980cd38c', 4, 1798895470.0876017, 'run_state', '', 'paused on request', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('ee24cce4980cd38c', 5, 1798895470.1189477, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.031242762,"memory_used_bytes":63463424,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('be7651ba08c95b17', 1, 1798895470.219565, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('be7651ba08c95b17', 2, 1798895470.2280579, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('be7651ba08c95b17', 3, 1798895470.2280693, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('be7651ba08c95b17', 4, 1798895470.2428825, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000331274,"memory_used_bytes":63463424,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('be7651ba08c95b17', 5, 1798895470.243032, 'skill_started', 'two', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_replicas VALUES ('c09dfdb0fe6d', 11, 2);
INSERT INTO public.crewline_run_snapshots VALUES ('8206353c3336649d', '23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f');
INSERT INTO public.crewline_run_snapshots VALUES ('7a89e456b02631da', '13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98');
INSERT INTO public.crewline_run_snapshots VALUES ('a9208655f1f1769f', '856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018');
INSERT INTO public.crewline_runs VALUES ('8206353c3336649d', 'done', 'shop', 'COMPLETED', 1798895469.096281, 1798895469.159632, '{"id":"8206353c3336649d","workflow":"test","request_id":"done","request_digest":"2b07c0eee496c0b9c44e8b9dcea164bc8a48068d9981acce2341e47534847da8","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-999eddb8f37ecc7772e2c3ab6e060fef-63515e71a827fb12-03"},"state":"COMPLETED","paused":false,"ending":"COMPLETED","error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895469.096281,"ended_at":1798895469.159632,"first_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","abandoned_snapshot":"","last_sequence":5}', NULL, 0);
INSERT INTO public.crewline_runs VALUES ('7a89e456b02631da', 'asking', '', 'PAUSED', 1798895469.1925647, NULL, '{"id":"7a89e456b02631da","workflow":"test","request_id":"asking","request_digest":"80cb6acdd08b17eeb4aac5c8003f9a845688f188e4140b76658388fc96522e70","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-9fe52048fb65ed46f1f47c540a62398b-d9026fd4d874d262-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895469.1925647,"ended_at":null,"first_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","abandoned_snapshot":"","last_sequence":6}', NULL, 1);
INSERT INTO public.crewline_runs VALUES ('a9208655f1f1769f', 'inside', 'shop', 'PAUSED', 1798895469.4163065, NULL, '{"id":"a9208655f1f1769f","workflow":"test","request_id":"inside","request_digest":"c6563c08e56a2f95c1f3c796625749c13011519b7a4a2ba274e9da28cf545377","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-ba1e090ca5b46c53635766e2cacfbe71-21d1ac444c73ce4a-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":0.0,"started_at":1798895469.4163065,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":7}', NULL, 1);
INSERT INTO public.crewline_runs VALUES ('071ff195ed9c8c19', 'failed', '', 'FAILED', 1798895469.2909508, 1798895469.3585737, '{"id":"071ff195ed9c8c19","workflow":"test","request_id":"failed","request_digest":"d6ea3e9ee200439d8ac0b47635a79dc012bbeb35e77e22ebda850ef22bf8e396","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-6b08a4aeb78eb742556914adb9a9be6f-956d96b89d9064db-03"},"state":"FAILED","paused":false,"ending":"FAILED","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less.","retryable":false,"recovery_possible":false,"result":null},"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895469.2909508,"ended_at":1798895469.3585737,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":9}', NULL, 0);
INSERT INTO public.crewline_runs VALUES ('ee24cce4980cd38c', 'paused', '', 'PAUSED', 1798895470.0391397, NULL, '{"id":"ee24cce4980cd38c","workflow":"test","request_id":"paused","request_digest":"ce9da34aa828272ecb35e7079cf8542d7274930519884779947ac17b167fdaa1","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-a9fdf4decb83024af293bc52d4ae4a71-e95d67ce13f1d505-03"},"state":"PAUSED","paused":true,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895470.0391397,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}', NULL, 0);
INSERT INTO public.crewline_runs VALUES ('be7651ba08c95b17', 'cut', '', 'RUNNING', 1798895470.2026892, NULL, '{"id":"be7651ba08c95b17","workflow":"test","request_id":"cut","request_digest":"fcd1fafd0657f8cd5e8391189cc8516071b09d11c909ff7765b75357cc720e84","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-7359209dd2ea7ed115fd454be1c762b7-51556b790a62255e-03"},"state":"RUNNING","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895470.2026892,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}', 'c09dfdb0fe6d', 0);
INSERT INTO public.crewline_sessions VALUES ('shop', '{"id":"shop","closed":false,"history":[{"version":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","time":1798895468.5712671,"cause":"create"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895468.6104305,"cause":"update"},{"version":"60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d","time":1798895468.6376333,"cause":"update"},{"version":"94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b","time":1798895468.652976,"cause":"update"},{"version":"94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b","time":1798895468.6710334,"cause":"update"},{"version":"26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3","time":1798895468.687454,"cause":"update"},{"version":"87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14","time":1798895468.706729,"cause":"update"},{"version":"cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06","time":1798895468.7202222,"cause":"update"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895468.7365136,"cause":"restore clean"}],"labels":{"start":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","clean":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb"}}');
INSERT INTO public.crewline_sessions VALUES ('old', '{"id":"old","closed":true,"history":[{"version":"2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd","time":1798895468.7465706,"cause":"create"}],"labels":{}}');
INSERT INTO public.crewline_steps VALUES ('be7651ba08c95b17', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895470.2280376,"ended_at":1798895470.2428505,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895470.2280052,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('a9208655f1f1769f', 1, '{"id":"one/do","position":1,"skill":"b/do","kind":"call","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895469.481822,"ended_at":1798895469.9826767,"parameters":{"script":[["note","nested"],["produce",3]],"value":null},"call_key":"0:b/do:69cd55fc5a461f2bb1725cbdd9fb447108749892d79c5d787cbf21180f20a54e:1","caller_attempt":1,"attempts":1,"queued_at":1798895469.4817872,"base_snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","result":"xxx","completed_at_sequence":5}');
INSERT INTO public.crewline_steps VALUES ('8206353c3336649d', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895469.1265867,"ended_at":1798895469.1594443,"parameters":{"script":[["write","a.txt","kept"]],"value":9007199254740993},"parameters_digest":"e3821c79c07200d56709c68e0330246d83960c4c3c9a39041d61374bb083e2da","attempts":1,"answered":true,"queued_at":1798895469.12651,"base_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","result":9007199254740993,"completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('a9208655f1f1769f', 0, '{"id":"one","position":0,"skill":"a/do","state":"PAUSED","started_at":1798895469.4304426,"parameters":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null},"parameters_digest":"3e30aa84a369596bb33eddbb1ed2ec0ad58d3184531334fc496427a9431ad31e","attempts":1,"resuming":true,"queued_at":1798895469.4304087,"question":"Send it?","waiting":true,"checkpoint":{"draft":1},"base_snapshot":"","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018"}');
INSERT INTO public.crewline_steps VALUES ('7a89e456b02631da', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895469.2190816,"ended_at":1798895469.252145,"parameters":{"script":[["write","b.txt","saved"]],"value":null},"parameters_digest":"a74cc174bbf2586f78d855e2edb7a99f66b611f0930e224f58d666f97ccd910a","attempts":1,"answered":true,"queued_at":1798895469.2190397,"base_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('7a89e456b02631da', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"PAUSED","parameters":{"script":[["read"]],"value":null},"parameters_digest":"9b7b301df91820f43ce78830d5610c816c148dfc2304d2974ff4d14d343049fd","question":"Go?","waiting":true}');
INSERT INTO public.crewline_steps VALUES ('ee24cce4980cd38c', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"]}');
INSERT INTO public.crewline_steps VALUES ('071ff195ed9c8c19', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895469.309261,"ended_at":1798895469.3284075,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895469.3092213,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('071ff195ed9c8c19', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"FAILED","started_at":1798895469.3285954,"ended_at":1798895469.3428364,"parameters":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"parameters_digest":"124094b2a2cfbc5d003259e043814ad26e80f1c210cace3563a5ed5182b89c30","attempts":1,"failures":1,"queued_at":1798895469.328569,"base_snapshot":"","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less."}}');
INSERT INTO public.crewline_steps VALUES ('071ff195ed9c8c19', 2, '{"id":"one:undo","position":2,"skill":"a/do","kind":"undo","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895469.3430743,"ended_at":1798895469.3584912,"parameters":{"script":[["note","undo one"]],"value":null},"parameters_digest":"3df987f7691647ed50ccd741aebea9a43b09ecb354ad105e30bae9308337b1fb","owner_generation":0,"attempts":1,"queued_at":1798895469.34305,"base_snapshot":"","snapshot":"","completed_at_sequence":8}');
INSERT INTO public.crewline_steps VALUES ('ee24cce4980cd38c', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895470.0724156,"ended_at":1798895470.1188953,"parameters":{"script":[["wait","pause"]],"value":null},"parameters_digest":"53acb6fa92905fba62f75717b98bb89193880f29d95809a777d77c0d9e713b7e","attempts":1,"answered":true,"queued_at":1798895470.0723727,"base_snapshot":"","snapshot":"","completed_at_sequence":5}');
INSERT INTO public.crewline_steps VALUES ('be7651ba08c95b17', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"RUNNING","started_at":1798895470.2430232,"parameters":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"parameters_digest":"531e6893ad9c1e38c6e2c567b972c9793f83216e046b8de3cd53906a0601596b","attempts":1,"under_way":true,"queued_at":1798895470.243,"checkpoint":"half","base_snapshot":"","snapshot":""}');
INSERT INTO public.crewline_version VALUES ('v0002');
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_version_name_key UNIQUE (version_name);
ALTER TABLE ONLY dbos.dbos_migrations
    ADD CONSTRAINT dbos_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY dbos.durable_object_state
    ADD CONSTRAINT durable_object_state_pkey PRIMARY KEY (application_name, object_name, object_id, key);
ALTER TABLE ONLY dbos.event_dispatch_kv
    ADD CONSTRAINT event_dispatch_kv_pkey PRIMARY KEY (service_name, workflow_fn_name, key);
ALTER TABLE ONLY dbos.external_objects
    ADD CONSTRAINT external_objects_pkey PRIMARY KEY (store_id, object_key);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (message_uuid);
ALTER TABLE ONLY dbos.operation_outputs
    ADD CONSTRAINT operation_outputs_pkey PRIMARY KEY (workflow_uuid, function_id);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue_id);
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (workflow_uuid, key, "offset");
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_pkey PRIMARY KEY (workflow_uuid, function_id, key);
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_pkey PRIMARY KEY (workflow_uuid, key);
ALTER TABLE ONLY dbos.workflow_input
    ADD CONSTRAINT workflow_input_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_output
    ADD CONSTRAINT workflow_output_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_pkey PRIMARY KEY (schedule_id);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_schedule_name_key UNIQUE (schedule_name);
ALTER TABLE ONLY dbos.workflow_status
    ADD CONSTRAINT workflow_status_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY public.crewline_blobs
    ADD CONSTRAINT crewline_blobs_pkey PRIMARY KEY (sha256);
ALTER TABLE ONLY public.crewline_chunks
    ADD CONSTRAINT crewline_chunks_pkey PRIMARY KEY (sha256, "position");
ALTER TABLE ONLY public.crewline_contexts
    ADD CONSTRAINT crewline_contexts_pkey PRIMARY KEY (session_id, version);
ALTER TABLE ONLY public.crewline_documents
    ADD CONSTRAINT crewline_documents_pkey PRIMARY KEY (run_id, name);
ALTER TABLE ONLY public.crewline_events
    ADD CONSTRAINT crewline_events_pkey PRIMARY KEY (run_id, sequence);
ALTER TABLE ONLY public.crewline_letters
    ADD CONSTRAINT crewline_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crewline_replicas
    ADD CONSTRAINT crewline_replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crewline_run_snapshots
    ADD CONSTRAINT crewline_run_snapshots_pkey PRIMARY KEY (run_id, snapshot);
ALTER TABLE ONLY public.crewline_runs
    ADD CONSTRAINT crewline_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crewline_runs
    ADD CONSTRAINT crewline_runs_request_id_key UNIQUE (request_id);
ALTER TABLE ONLY public.crewline_sessions
    ADD CONSTRAINT crewline_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.crewline_steps
    ADD CONSTRAINT crewline_steps_pkey PRIMARY KEY (run_id, "position");
ALTER TABLE ONLY public.crewline_version
    ADD CONSTRAINT crewline_version_pkc PRIMARY KEY (version_num);
CREATE INDEX idx_application_versions_owner_timestamp ON dbos.application_versions USING btree (application_name, version_timestamp DESC);
CREATE INDEX idx_application_versions_timestamp ON dbos.application_versions USING btree (version_timestamp DESC);
CREATE INDEX idx_external_objects_store_created_at ON dbos.external_objects USING btree (store_id, created_at);
CREATE INDEX idx_operation_outputs_completed_at_function_name_v2 ON dbos.operation_outputs USING btree (completed_at_epoch_ms, function_name) INCLUDE (application_name);
CREATE INDEX idx_operation_outputs_retention ON dbos.operation_outputs USING btree (retention_timestamp);
CREATE INDEX idx_workflow_input_retention ON dbos.workflow_input USING btree (retention_timestamp);
CREATE INDEX idx_workflow_output_retention ON dbos.workflow_output USING btree (retention_timestamp);
CREATE INDEX idx_workflow_status_archive_pending ON dbos.workflow_status USING btree (application_name, completed_at, workflow_uuid) WHERE (archive_pending IS TRUE);
CREATE INDEX idx_workflow_status_attributes ON dbos.workflow_status USING gin (attributes) WHERE (attributes IS NOT NULL);
CREATE INDEX idx_workflow_status_completed_at ON dbos.workflow_status USING btree (completed_at) WHERE (completed_at IS NOT NULL);
CREATE INDEX idx_workflow_status_deadline_v2 ON dbos.workflow_status USING btree (workflow_deadline_epoch_ms) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text, 'DELAYED'::text, 'SUSPENDED'::text])) AND (workflow_deadline_epoch_ms IS NOT NULL));
CREATE INDEX idx_workflow_status_delayed ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'DELAYED'::text);
CREATE INDEX idx_workflow_status_failed ON dbos.workflow_status USING btree (status, created_at) WHERE (status = ANY (ARRAY['ERROR'::text, 'CANCELLED'::text, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED'::text]));
CREATE INDEX idx_workflow_status_forked_from ON dbos.workflow_status USING btree (forked_from) WHERE (forked_from IS NOT NULL);
CREATE INDEX idx_workflow_status_in_flight_v2 ON dbos.workflow_status USING btree (queue_name, status, priority, created_at) INCLUDE (application_name) WHERE (status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text]));
CREATE INDEX idx_workflow_status_object ON dbos.workflow_status USING btree (object_name, created_at) INCLUDE (application_name) WHERE (object_name IS NOT NULL);
CREATE INDEX idx_workflow_status_object_id ON dbos.workflow_status USING btree (object_id, created_at) INCLUDE (application_name) WHERE (object_id IS NOT NULL);
CREATE INDEX idx_workflow_status_parent_workflow_id ON dbos.workflow_status USING btree (parent_workflow_id) WHERE (parent_workflow_id IS NOT NULL);
CREATE INDEX idx_workflow_status_partition_dequeue_v3 ON dbos.workflow_status USING btree (queue_name, status, queue_partition_key, priority, created_at, workflow_uuid) INCLUDE (application_name) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text])) AND (queue_partition_key IS NOT NULL));
CREATE INDEX idx_workflow_status_pending ON dbos.workflow_status USING btree (created_at) WHERE (status = 'PENDING'::text);
CREATE INDEX idx_workflow_status_rate_limited ON dbos.workflow_status USING btree (queue_name, started_at_epoch_ms) WHERE (rate_limited = true);
CREATE INDEX idx_workflow_status_schedule_name ON dbos.workflow_status USING btree (schedule_name) WHERE (schedule_name IS NOT NULL);
CREATE INDEX idx_workflow_status_started_at ON dbos.workflow_status USING btree (started_at_epoch_ms) WHERE (started_at_epoch_ms IS NOT NULL);
CREATE INDEX idx_workflow_status_suspended ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'SUSPENDED'::text);
CREATE INDEX idx_workflow_topic ON dbos.notifications USING btree (destination_uuid, topic);
CREATE UNIQUE INDEX uq_application_versions_owner_version ON dbos.application_versions USING btree (application_name, version_name) WHERE (application_name IS NOT NULL);
CREATE UNIQUE INDEX uq_application_versions_unclaimed_version ON dbos.application_versions USING btree (version_name) WHERE (application_name IS NULL);
CREATE UNIQUE INDEX uq_workflow_status_dedup_id ON dbos.workflow_status USING btree (queue_name, deduplication_id) WHERE (deduplication_id IS NOT NULL);
CREATE INDEX workflow_status_created_at_index ON dbos.workflow_status USING btree (created_at);
CREATE INDEX crewline_runs_by_replica ON public.crewline_runs USING btree (replica) WHERE (replica IS NOT NULL);
CREATE INDEX crewline_runs_by_session ON public.crewline_runs USING btree (session_id, started_at, id);
CREATE INDEX crewline_runs_by_start ON public.crewline_runs USING btree (started_at, id);
CREATE INDEX crewline_runs_by_state ON public.crewline_runs USING btree (state, started_at, id);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_chunks
    ADD CONSTRAINT crewline_chunks_sha256_fkey FOREIGN KEY (sha256) REFERENCES public.crewline_blobs(sha256) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_contexts
    ADD CONSTRAINT crewline_contexts_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.crewline_sessions(id);
ALTER TABLE ONLY public.crewline_documents
    ADD CONSTRAINT crewline_documents_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_events
    ADD CONSTRAINT crewline_events_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_letters
    ADD CONSTRAINT crewline_letters_sender_fkey FOREIGN KEY (sender) REFERENCES public.crewline_replicas(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_run_snapshots
    ADD CONSTRAINT crewline_run_snapshots_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_runs
    ADD CONSTRAINT crewline_runs_replica_fkey FOREIGN KEY (replica) REFERENCES public.crewline_replicas(id);
ALTER TABLE ONLY public.crewline_steps
    ADD CONSTRAINT crewline_steps_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
