BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('c025faec-5803-49af-a6af-46de79810032','1',1798784170000,1798784170000,'crewline');
CREATE TABLE crewline_blobs (
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	whole BOOLEAN NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (sha256)
);
INSERT INTO "crewline_blobs" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96',4,1,1.79878417136574602123e+09);
INSERT INTO "crewline_blobs" VALUES('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f',89,1,1.79878417138624048226e+09);
INSERT INTO "crewline_blobs" VALUES('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a',5,1,1.79878417146006608006e+09);
INSERT INTO "crewline_blobs" VALUES('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98',89,1,1.79878417147976803775e+09);
CREATE TABLE crewline_chunks (
	sha256 TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (sha256, position), 
	FOREIGN KEY(sha256) REFERENCES crewline_blobs (sha256) ON DELETE CASCADE
);
INSERT INTO "crewline_chunks" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96',0,X'6B657074');
INSERT INTO "crewline_chunks" VALUES('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f',0,X'7B22612E747874223A5B2237396630373661626464313961373532646237323637626666663266393032323136316431323064656139313966646163613266666466633234636138633936222C342C66616C73652C22225D7D');
INSERT INTO "crewline_chunks" VALUES('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a',0,X'7361766564');
INSERT INTO "crewline_chunks" VALUES('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98',0,X'7B22622E747874223A5B2264383163353566343963356262306433366263313165333936366563346566616236366638646665666262633137363131363163613964323330653534363661222C352C66616C73652C22225D7D');
CREATE TABLE crewline_contexts (
	session_id TEXT NOT NULL, 
	version TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (session_id, version), 
	FOREIGN KEY(session_id) REFERENCES crewline_sessions (id)
);
INSERT INTO "crewline_contexts" VALUES('shop','ae48a01baeebcab32cc542166f8fb9a495505626cfece7118a30ae3f81ffea7d','{"project":"Лавка"}');
CREATE TABLE crewline_documents (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_documents" VALUES('5a7e52bb3e88dc24','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","a.txt","kept"]],"value":9007199254740993}}},"output":"${{ steps.one.result }}"},"inputs":{},"context":{"project":"Лавка"}}');
INSERT INTO "crewline_documents" VALUES('5a7e52bb3e88dc24','result','9007199254740993');
INSERT INTO "crewline_documents" VALUES('700b1adb4a404dcf','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","b.txt","saved"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["read"]],"value":null},"needs":["one"],"approval":"Go?"}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('c7b531b62ac5c3a6','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
CREATE TABLE crewline_events (
	run_id TEXT NOT NULL, 
	sequence BIGINT NOT NULL, 
	time DOUBLE NOT NULL, 
	type TEXT NOT NULL, 
	step_id TEXT NOT NULL, 
	message TEXT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (run_id, sequence), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_events" VALUES('5a7e52bb3e88dc24',1,1.79878417127432084087e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('5a7e52bb3e88dc24',2,1.79878417128039908411e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('5a7e52bb3e88dc24',3,1.79878417128042864796e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('5a7e52bb3e88dc24',4,1.79878417138755226133e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.054240696,"memory_used_bytes":62345216,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('5a7e52bb3e88dc24',5,1.79878417139057588574e+09,'run_state','','COMPLETED','{"state":"COMPLETED"}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',1,1.79878417142663526539e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',2,1.79878417143045830723e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',3,1.7987841714304845333e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',4,1.79878417148405599589e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.006220383,"memory_used_bytes":62369792,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',5,1.79878417148447394369e+09,'approval_requested','two','Go?','{"skill":"a/do"}');
INSERT INTO "crewline_events" VALUES('700b1adb4a404dcf',6,1.79878417148455977446e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('c7b531b62ac5c3a6',1,1.79878417153194236754e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('c7b531b62ac5c3a6',2,1.79878417153649854663e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('c7b531b62ac5c3a6',3,1.79878417153653454778e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('c7b531b62ac5c3a6',4,1.79878417155994248383e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000914571,"memory_used_bytes":62386176,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('c7b531b62ac5c3a6',5,1.7987841715602383613e+09,'skill_started','two','started','{"skill":"a/do","attempt":1,"resumed":false}');
CREATE TABLE crewline_run_snapshots (
	run_id TEXT NOT NULL, 
	snapshot TEXT NOT NULL, 
	PRIMARY KEY (run_id, snapshot), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_run_snapshots" VALUES('5a7e52bb3e88dc24','23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f');
INSERT INTO "crewline_run_snapshots" VALUES('700b1adb4a404dcf','13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98');
CREATE TABLE crewline_runs (
	id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (request_id)
);
INSERT INTO "crewline_runs" VALUES('5a7e52bb3e88dc24','done','shop','COMPLETED',1.79878417126444435118e+09,1.79878417139054560657e+09,'{"id":"5a7e52bb3e88dc24","workflow":"test","request_id":"done","request_digest":"a74acf23ec2b96dc83134a246aca6fcb776e5481f24ce1139f3b06d66af0330d","priority":"medium","session_id":"shop","session_version":"ae48a01baeebcab32cc542166f8fb9a495505626cfece7118a30ae3f81ffea7d","trace_context":{"traceparent":"00-ee154cfff8775e9a38ffb6031bc0e5eb-7ce3935ec3af2c83-03"},"state":"COMPLETED","paused":false,"ending":"COMPLETED","error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798784171.2644444,"ended_at":1798784171.3905456,"first_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO "crewline_runs" VALUES('700b1adb4a404dcf','asking','','PAUSED',1.79878417142411470416e+09,NULL,'{"id":"700b1adb4a404dcf","workflow":"test","request_id":"asking","request_digest":"31273bfb652ddc86644bd36be336ff8e2bb07f3bebeef6573b931b8ac1627c34","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-744b38c4d57e388ea8347ca95b58e736-67661933c9fc3c8f-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798784171.4241147,"ended_at":null,"first_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","abandoned_snapshot":"","last_sequence":6}');
INSERT INTO "crewline_runs" VALUES('c7b531b62ac5c3a6','cut','','RUNNING',1.79878417152277135853e+09,NULL,'{"id":"c7b531b62ac5c3a6","workflow":"test","request_id":"cut","request_digest":"38443594ad9f49492f4b837a9af2583baf2f42b080794ddebb48a9960f6fe79b","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-3031cb2fd440c8f15a9920728628122a-af307d91e7a8fef7-03"},"state":"RUNNING","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798784171.5227714,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}');
CREATE TABLE crewline_sessions (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "crewline_sessions" VALUES('shop','{"id":"shop","closed":false,"history":[{"version":"ae48a01baeebcab32cc542166f8fb9a495505626cfece7118a30ae3f81ffea7d","time":1798784170.627869,"cause":"create"}],"labels":{}}');
CREATE TABLE crewline_steps (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, position), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_steps" VALUES('5a7e52bb3e88dc24',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798784171.2803466,"ended_at":1798784171.3874874,"parameters":{"script":[["write","a.txt","kept"]],"value":9007199254740993},"parameters_digest":"e3821c79c07200d56709c68e0330246d83960c4c3c9a39041d61374bb083e2da","attempts":1,"answered":true,"queued_at":1798784171.2802505,"base_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","result":9007199254740993,"completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('700b1adb4a404dcf',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798784171.4304252,"ended_at":1798784171.4839845,"parameters":{"script":[["write","b.txt","saved"]],"value":null},"parameters_digest":"a74cc174bbf2586f78d855e2edb7a99f66b611f0930e224f58d666f97ccd910a","attempts":1,"answered":true,"queued_at":1798784171.4303782,"base_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('700b1adb4a404dcf',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"PAUSED","parameters":{"script":[["read"]],"value":null},"parameters_digest":"9b7b301df91820f43ce78830d5610c816c148dfc2304d2974ff4d14d343049fd","question":"Go?","waiting":true}');
INSERT INTO "crewline_steps" VALUES('c7b531b62ac5c3a6',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798784171.5364518,"ended_at":1798784171.5598745,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798784171.5363922,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('c7b531b62ac5c3a6',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"RUNNING","started_at":1798784171.560216,"parameters":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"parameters_digest":"531e6893ad9c1e38c6e2c567b972c9793f83216e046b8de3cd53906a0601596b","attempts":1,"under_way":true,"queued_at":1798784171.5601783,"checkpoint":"half","base_snapshot":"","snapshot":""}');
CREATE TABLE crewline_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT crewline_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "crewline_version" VALUES('v0001');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('5a7e52bb3e88dc24:4d81a6ddd28b49e6a5a8572d93869cba','{"namedArgs":{},"positionalArgs":["5a7e52bb3e88dc24"]}',1798784171000);
INSERT INTO "workflow_input" VALUES('700b1adb4a404dcf:09f89134765d4be5b8a15160eda443b9','{"namedArgs":{},"positionalArgs":["700b1adb4a404dcf"]}',1798784171000);
INSERT INTO "workflow_input" VALUES('c7b531b62ac5c3a6:533dae4ef5624f21bf3d196b56ba7000','{"namedArgs":{},"positionalArgs":["c7b531b62ac5c3a6"]}',1798784171000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('5a7e52bb3e88dc24:4d81a6ddd28b49e6a5a8572d93869cba','null',NULL,1798784171000);
INSERT INTO "workflow_output" VALUES('700b1adb4a404dcf:09f89134765d4be5b8a15160eda443b9','null',NULL,1798784171000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('5a7e52bb3e88dc24:4d81a6ddd28b49e6a5a8572d93869cba','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798784171000,1798784171000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798784171000,'null',NULL,NULL,0,'crewline','aa16c44f-1c64-4b57-be56-78e8d0c62e8c',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('700b1adb4a404dcf:09f89134765d4be5b8a15160eda443b9','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798784171000,1798784171000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798784171000,'null',NULL,NULL,0,'crewline','32f20b88-8033-4adb-a233-7e70342fea21',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('c7b531b62ac5c3a6:533dae4ef5624f21bf3d196b56ba7000','PENDING','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798784171000,1798784171000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'332c773f-6917-419f-9d19-0c5f563b0998',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'crewline','332c773f-6917-419f-9d19-0c5f563b0998',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX crewline_runs_by_start ON crewline_runs (started_at, id);
CREATE INDEX crewline_runs_by_state ON crewline_runs (state, started_at, id);
CREATE INDEX crewline_runs_by_session ON crewline_runs (session_id, started_at, id);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
