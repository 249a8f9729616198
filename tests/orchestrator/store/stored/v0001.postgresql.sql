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
    body text NOT NULL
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
INSERT INTO dbos.application_versions VALUES ('b3bcbe94-41d2-4c40-96af-80fd9796821e', '1', 1798895480144, 1798895480144, 'crewline');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.workflow_input VALUES ('d3be4edc92339a73:342e45365a4f4637a2e82b2375a425f4', '{"namedArgs":{},"positionalArgs":["d3be4edc92339a73"]}', 1798895480916);
INSERT INTO dbos.workflow_input VALUES ('4e600018ecb823e1:ef9b0ea0c7f64de284b0c9d67f9afafa', '{"namedArgs":{},"positionalArgs":["4e600018ecb823e1"]}', 1798895481076);
INSERT INTO dbos.workflow_input VALUES ('cd8e808c836c0fbd:60524904a7114ddd9e51c6e0c894a589', '{"namedArgs":{},"positionalArgs":["cd8e808c836c0fbd"]}', 1798895481167);
INSERT INTO dbos.workflow_input VALUES ('9abbaf4287efaa07:3a604190fbff4e209314476f0f446658', '{"namedArgs":{},"positionalArgs":["9abbaf4287efaa07"]}', 1798895481264);
INSERT INTO dbos.workflow_input VALUES ('7d59ad8292767228:577e897cb84b4c07adcb6f946a6f7fd8', '{"namedArgs":{},"positionalArgs":["7d59ad8292767228"]}', 1798895481902);
INSERT INTO dbos.workflow_input VALUES ('1c1254986cb8be40:339248a2ead14fe297963ef86420fa5a', '{"namedArgs":{},"positionalArgs":["1c1254986cb8be40"]}', 1798895482046);
INSERT INTO dbos.workflow_output VALUES ('d3be4edc92339a73:342e45365a4f4637a2e82b2375a425f4', 'null', NULL, 1798895481046);
INSERT INTO dbos.workflow_output VALUES ('4e600018ecb823e1:ef9b0ea0c7f64de284b0c9d67f9afafa', 'null', NULL, 1798895481154);
INSERT INTO dbos.workflow_output VALUES ('cd8e808c836c0fbd:60524904a7114ddd9e51c6e0c894a589', 'null', NULL, 1798895481244);
INSERT INTO dbos.workflow_output VALUES ('9abbaf4287efaa07:3a604190fbff4e209314476f0f446658', 'null', NULL, 1798895481881);
INSERT INTO dbos.workflow_output VALUES ('7d59ad8292767228:577e897cb84b4c07adcb6f946a6f7fd8', 'null', NULL, 1798895481986);
INSERT INTO dbos.workflow_status VALUES ('d3be4edc92339a73:342e45365a4f4637a2e82b2375a425f4', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895480914, 1798895481046, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895481046, 'null', NULL, NULL, false, 'crewline', '447d9a5d-0464-4bca-8da7-c231233ceaef', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('4e600018ecb823e1:ef9b0ea0c7f64de284b0c9d67f9afafa', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895481075, 1798895481154, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895481154, 'null', NULL, NULL, false, 'crewline', '90698b9e-406d-40da-abde-c213ef2448a2', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('cd8e808c836c0fbd:60524904a7114ddd9e51c6e0c894a589', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895481167, 1798895481244, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895481244, 'null', NULL, NULL, false, 'crewline', '2d46e7ff-47c9-48aa-ad35-33977ee3d441', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('9abbaf4287efaa07:3a604190fbff4e209314476f0f446658', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895481263, 1798895481881, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895481881, 'null', NULL, NULL, false, 'crewline', 'f2cdaba2-76f3-4aae-89fe-525214314a3a', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('7d59ad8292767228:577e897cb84b4c07adcb6f946a6f7fd8', 'SUCCESS', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895481902, 1798895481986, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895481986, 'null', NULL, NULL, false, 'crewline', 'a73dbb38-b2be-422e-b2be-a7228674f1b1', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('1c1254986cb8be40:339248a2ead14fe297963ef86420fa5a', 'PENDING', 'drive', NULL, NULL, NULL, NULL, NULL, NULL, 'local', 1798895482045, 1798895482045, '1', '', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '21ef43d4-5450-46a1-9a56-2252a99c34ac', NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'crewline', '21ef43d4-5450-46a1-9a56-2252a99c34ac', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.crewline_blobs VALUES ('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96', 4, true, 1798895480.9748461);
INSERT INTO public.crewline_blobs VALUES ('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f', 89, true, 1798895481.0090463);
INSERT INTO public.crewline_blobs VALUES ('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a', 5, true, 1798895481.1130495);
INSERT INTO public.crewline_blobs VALUES ('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98', 89, true, 1798895481.130214);
INSERT INTO public.crewline_blobs VALUES ('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e', 5, true, 1798895481.2964573);
INSERT INTO public.crewline_blobs VALUES ('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018', 93, true, 1798895481.3024154);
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
INSERT INTO public.crewline_documents VALUES ('d3be4edc92339a73', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","a.txt","kept"]],"value":9007199254740993}}},"output":"${{ steps.one.result }}"},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO public.crewline_documents VALUES ('d3be4edc92339a73', 'result', '9007199254740993');
INSERT INTO public.crewline_documents VALUES ('4e600018ecb823e1', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","b.txt","saved"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["read"]],"value":null},"needs":["one"],"approval":"Go?"}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('cd8e808c836c0fbd', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null},"undo":{"skill":"a/do","with":{"script":[["note","undo one"]],"value":null}}},"two":{"skill":"a/do","with":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('cd8e808c836c0fbd', 'result', 'null');
INSERT INTO public.crewline_documents VALUES ('9abbaf4287efaa07', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null}}}},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO public.crewline_documents VALUES ('7d59ad8292767228', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["wait","pause"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["note","two"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_documents VALUES ('1c1254986cb8be40', 'plan', '{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO public.crewline_events VALUES ('d3be4edc92339a73', 1, 1798895480.9236898, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('d3be4edc92339a73', 2, 1798895480.927466, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('d3be4edc92339a73', 3, 1798895480.9274814, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('d3be4edc92339a73', 4, 1798895481.0203285, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.004954919,"memory_used_bytes":62144512,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('d3be4edc92339a73', 5, 1798895481.020812, 'run_state', '', 'COMPLETED', '{"state":"COMPLETED"}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 1, 1798895481.0825758, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 2, 1798895481.0869844, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 3, 1798895481.0870056, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 4, 1798895481.1343126, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.006303416,"memory_used_bytes":62169088,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 5, 1798895481.134645, 'approval_requested', 'two', 'Go?', '{"skill":"a/do"}');
INSERT INTO public.crewline_events VALUES ('4e600018ecb823e1', 6, 1798895481.1346931, 'run_state', '', 'waiting for an approval', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 1, 1798895481.1704135, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 2, 1798895481.1710227, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 3, 1798895481.1710339, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 4, 1798895481.1914425, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000376532,"memory_used_bytes":62193664,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 5, 1798895481.194391, 'skill_started', 'two', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 6, 1798895481.2119136, 'skill_failed', 'two', 'BROKEN: BROKEN on purpose', '{"skill":"a/do","attempt":1,"code":"BROKEN","final":true}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 7, 1798895481.215527, 'skill_started', 'one:undo', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 8, 1798895481.2354372, 'skill_completed', 'one:undo', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000289251,"memory_used_bytes":62267392,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('cd8e808c836c0fbd', 9, 1798895481.2355034, 'run_state', '', 'FAILED', '{"state":"FAILED"}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 1, 1798895481.2671726, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 2, 1798895481.268154, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 3, 1798895481.2681656, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 4, 1798895481.318943, 'skill_started', 'one/do', 'started', '{"skill":"b/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 5, 1798895481.849911, 'skill_completed', 'one/do', 'completed', '{"skill":"b/do","attempt":1,"skipped":false,"seconds":0.008264232,"memory_used_bytes":62128128,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 6, 1798895481.8614953, 'approval_requested', 'one', 'Send it?', '{"skill":"a/do"}');
INSERT INTO public.crewline_events VALUES ('9abbaf4287efaa07', 7, 1798895481.861874, 'run_state', '', 'waiting for an approval', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('7d59ad8292767228', 1, 1798895481.905281, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('7d59ad8292767228', 2, 1798895481.9059463, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('7d59ad8292767228', 3, 1798895481.9059575, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('7d59ad8292767228', 4, 1798895481.946504, 'run_state', '', 'paused on request', '{"state":"PAUSED"}');
INSERT INTO public.crewline_events VALUES ('7d59ad8292767228', 5, 1798895481.9685001, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.035967683,"memory_used_bytes":62349312,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('1c1254986cb8be40', 1, 1798895482.0547197, 'run_state', '', 'PENDING', '{"state":"PENDING"}');
INSERT INTO public.crewline_events VALUES ('1c1254986cb8be40', 2, 1798895482.056031, 'run_state', '', 'RUNNING', '{"state":"RUNNING"}');
INSERT INTO public.crewline_events VALUES ('1c1254986cb8be40', 3, 1798895482.0560513, 'skill_started', 'one', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_events VALUES ('1c1254986cb8be40', 4, 1798895482.0841508, 'skill_completed', 'one', 'completed', '{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000445754,"memory_used_bytes":62353408,"tokens_used":0}');
INSERT INTO public.crewline_events VALUES ('1c1254986cb8be40', 5, 1798895482.08436, 'skill_started', 'two', 'started', '{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO public.crewline_run_snapshots VALUES ('d3be4edc92339a73', '23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f');
INSERT INTO public.crewline_run_snapshots VALUES ('4e600018ecb823e1', '13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98');
INSERT INTO public.crewline_run_snapshots VALUES ('9abbaf4287efaa07', '856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018');
INSERT INTO public.crewline_runs VALUES ('d3be4edc92339a73', 'done', 'shop', 'COMPLETED', 1798895480.907888, 1798895481.0207994, '{"id":"d3be4edc92339a73","workflow":"test","request_id":"done","request_digest":"fd51941768df3672b1cbd1225cbece1d8e4547c43cf5067c37a3d06d8f86950b","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-51900b970cac05fa4fd26843693b89e0-2766fd5fabf576bd-03"},"state":"COMPLETED","paused":false,"ending":"COMPLETED","error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895480.907888,"ended_at":1798895481.0207994,"first_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO public.crewline_runs VALUES ('7d59ad8292767228', 'paused', '', 'PAUSED', 1798895481.9013171, NULL, '{"id":"7d59ad8292767228","workflow":"test","request_id":"paused","request_digest":"263a11f03c1eceaccfd3d284960d9fe5df9406d7b6490d9d670ceb008a3c8002","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-cbeaff4feee17244e0eb6340e3609002-59a16fd22cfe4666-03"},"state":"PAUSED","paused":true,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895481.9013171,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO public.crewline_runs VALUES ('9abbaf4287efaa07', 'inside', 'shop', 'PAUSED', 1798895481.2616148, NULL, '{"id":"9abbaf4287efaa07","workflow":"test","request_id":"inside","request_digest":"c3b09656c8894d6ebe9b0663f274fedbc66af99b72fa487e555d1e5658d639dd","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-16ffd30c3e4455f5e31952ff3a397728-94f98c644b6c535d-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":0.0,"started_at":1798895481.2616148,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":7}');
INSERT INTO public.crewline_runs VALUES ('4e600018ecb823e1', 'asking', '', 'PAUSED', 1798895481.073295, NULL, '{"id":"4e600018ecb823e1","workflow":"test","request_id":"asking","request_digest":"ab6c521d2ed11356b7a94f86794488c2334b507586a1fc1b56c258a3cbea4e00","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-5c23d93888c549aa6bf4fef7012ebc48-e237f285e7ab8a8b-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895481.073295,"ended_at":null,"first_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","abandoned_snapshot":"","last_sequence":6}');
INSERT INTO public.crewline_runs VALUES ('cd8e808c836c0fbd', 'failed', '', 'FAILED', 1798895481.162875, 1798895481.2354937, '{"id":"cd8e808c836c0fbd","workflow":"test","request_id":"failed","request_digest":"57146910ef5c328c9b504ac80f84c356697cf78b9b45ceec49e4decf07e190d7","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-178f44bee8f1f78e68dcc033a142556f-7b99606852398e83-03"},"state":"FAILED","paused":false,"ending":"FAILED","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less.","retryable":false,"recovery_possible":false,"result":null},"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895481.162875,"ended_at":1798895481.2354937,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":9}');
INSERT INTO public.crewline_runs VALUES ('1c1254986cb8be40', 'cut', '', 'RUNNING', 1798895482.0427146, NULL, '{"id":"1c1254986cb8be40","workflow":"test","request_id":"cut","request_digest":"4317fc72567105ddd1405e5a9d461a7f28b942f9e2bae311b41b25eee25fd52e","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-a6414af265c569bc94abc3d769afe4f8-c75cd9e29c592eef-03"},"state":"RUNNING","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895482.0427146,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO public.crewline_sessions VALUES ('shop', '{"id":"shop","closed":false,"history":[{"version":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","time":1798895480.2297826,"cause":"create"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895480.285707,"cause":"update"},{"version":"60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d","time":1798895480.308811,"cause":"update"},{"version":"94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b","time":1798895480.3204634,"cause":"update"},{"version":"94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b","time":1798895480.3317535,"cause":"update"},{"version":"26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3","time":1798895480.3426569,"cause":"update"},{"version":"87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14","time":1798895480.3533647,"cause":"update"},{"version":"cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06","time":1798895480.3646443,"cause":"update"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895480.3822055,"cause":"restore clean"}],"labels":{"start":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","clean":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb"}}');
INSERT INTO public.crewline_sessions VALUES ('old', '{"id":"old","closed":true,"history":[{"version":"2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd","time":1798895480.390358,"cause":"create"}],"labels":{}}');
INSERT INTO public.crewline_steps VALUES ('d3be4edc92339a73', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895480.9274385,"ended_at":1798895481.0202744,"parameters":{"script":[["write","a.txt","kept"]],"value":9007199254740993},"parameters_digest":"e3821c79c07200d56709c68e0330246d83960c4c3c9a39041d61374bb083e2da","attempts":1,"answered":true,"queued_at":1798895480.9273598,"base_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","result":9007199254740993,"completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('7d59ad8292767228', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"]}');
INSERT INTO public.crewline_steps VALUES ('1c1254986cb8be40', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"RUNNING","started_at":1798895482.0843484,"parameters":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"parameters_digest":"531e6893ad9c1e38c6e2c567b972c9793f83216e046b8de3cd53906a0601596b","attempts":1,"under_way":true,"queued_at":1798895482.0843298,"checkpoint":"half","base_snapshot":"","snapshot":""}');
INSERT INTO public.crewline_steps VALUES ('4e600018ecb823e1', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895481.086951,"ended_at":1798895481.1342638,"parameters":{"script":[["write","b.txt","saved"]],"value":null},"parameters_digest":"a74cc174bbf2586f78d855e2edb7a99f66b611f0930e224f58d666f97ccd910a","attempts":1,"answered":true,"queued_at":1798895481.0869098,"base_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('4e600018ecb823e1', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"PAUSED","parameters":{"script":[["read"]],"value":null},"parameters_digest":"9b7b301df91820f43ce78830d5610c816c148dfc2304d2974ff4d14d343049fd","question":"Go?","waiting":true}');
INSERT INTO public.crewline_steps VALUES ('9abbaf4287efaa07', 1, '{"id":"one/do","position":1,"skill":"b/do","kind":"call","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895481.3189182,"ended_at":1798895481.8498652,"parameters":{"script":[["note","nested"],["produce",3]],"value":null},"call_key":"0:b/do:69cd55fc5a461f2bb1725cbdd9fb447108749892d79c5d787cbf21180f20a54e:1","caller_attempt":1,"attempts":1,"queued_at":1798895481.318893,"base_snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","result":"xxx","completed_at_sequence":5}');
INSERT INTO public.crewline_steps VALUES ('cd8e808c836c0fbd', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895481.171008,"ended_at":1798895481.1914115,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895481.1709812,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO public.crewline_steps VALUES ('9abbaf4287efaa07', 0, '{"id":"one","position":0,"skill":"a/do","state":"PAUSED","started_at":1798895481.2680993,"parameters":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null},"parameters_digest":"3e30aa84a369596bb33eddbb1ed2ec0ad58d3184531334fc496427a9431ad31e","attempts":1,"resuming":true,"queued_at":1798895481.2680755,"question":"Send it?","waiting":true,"checkpoint":{"draft":1},"base_snapshot":"","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018"}');
INSERT INTO public.crewline_steps VALUES ('cd8e808c836c0fbd', 1, '{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"FAILED","started_at":1798895481.1943748,"ended_at":1798895481.211887,"parameters":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"parameters_digest":"124094b2a2cfbc5d003259e043814ad26e80f1c210cace3563a5ed5182b89c30","attempts":1,"failures":1,"queued_at":1798895481.1943521,"base_snapshot":"","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less."}}');
INSERT INTO public.crewline_steps VALUES ('cd8e808c836c0fbd', 2, '{"id":"one:undo","position":2,"skill":"a/do","kind":"undo","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895481.2155106,"ended_at":1798895481.235371,"parameters":{"script":[["note","undo one"]],"value":null},"parameters_digest":"3df987f7691647ed50ccd741aebea9a43b09ecb354ad105e30bae9308337b1fb","owner_generation":0,"attempts":1,"queued_at":1798895481.2154858,"base_snapshot":"","snapshot":"","completed_at_sequence":8}');
INSERT INTO public.crewline_steps VALUES ('7d59ad8292767228', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895481.905932,"ended_at":1798895481.9684606,"parameters":{"script":[["wait","pause"]],"value":null},"parameters_digest":"53acb6fa92905fba62f75717b98bb89193880f29d95809a777d77c0d9e713b7e","attempts":1,"answered":true,"queued_at":1798895481.9059072,"base_snapshot":"","snapshot":"","completed_at_sequence":5}');
INSERT INTO public.crewline_steps VALUES ('1c1254986cb8be40', 0, '{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895482.055992,"ended_at":1798895482.0841033,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895482.0559466,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO public.crewline_version VALUES ('v0001');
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
ALTER TABLE ONLY public.crewline_run_snapshots
    ADD CONSTRAINT crewline_run_snapshots_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.crewline_steps
    ADD CONSTRAINT crewline_steps_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.crewline_runs(id) ON DELETE CASCADE;
