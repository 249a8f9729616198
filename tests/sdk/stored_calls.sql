BEGIN TRANSACTION;
CREATE TABLE crewline_blobs (
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	whole BOOLEAN NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (sha256)
);
CREATE TABLE crewline_chunks (
	sha256 TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (sha256, position), 
	FOREIGN KEY(sha256) REFERENCES crewline_blobs (sha256) ON DELETE CASCADE
);
CREATE TABLE crewline_contexts (
	session_id TEXT NOT NULL, 
	version TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (session_id, version), 
	FOREIGN KEY(session_id) REFERENCES crewline_sessions (id)
);
CREATE TABLE crewline_documents (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_documents" VALUES('a1d97d82fce22cb8','plan','{"workflow":{"name":"post/announce","steps":{"announce":{"skill":"post/announce","with":"${{ inputs }}"}},"output":"${{ steps.\"announce\".result }}"},"single":true,"inputs":{"to":["ann","bo","cy","di","ed","flo","gus","hal"]},"context":{}}');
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
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',1,1.79889504200061392785e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',2,1.79889504200151038168e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',3,1.79889504200152373315e+09,'skill_started','announce','started','{"skill":"post/announce","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',4,1.79889504201533293728e+09,'skill_started','announce/send','started','{"skill":"post/send","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',5,1798895042.02396,'skill_completed','announce/send','completed','{"skill":"post/send","attempt":1,"skipped":false,"seconds":0.000659974,"memory_used_bytes":62734336,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',6,1.79889504202825570105e+09,'skill_started','announce/send#2','started','{"skill":"post/send","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',7,1.79889504203507041932e+09,'skill_completed','announce/send#2','completed','{"skill":"post/send","attempt":1,"skipped":false,"seconds":0.000373477,"memory_used_bytes":62754816,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',8,1.79889504203833866125e+09,'skill_started','announce/send#3','started','{"skill":"post/send","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',9,1.79889504204523777968e+09,'skill_completed','announce/send#3','completed','{"skill":"post/send","attempt":1,"skipped":false,"seconds":0.000420537,"memory_used_bytes":62799872,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',10,1.79889504204910898208e+09,'approval_requested','announce','Publish?','{"skill":"post/announce"}');
INSERT INTO "crewline_events" VALUES('a1d97d82fce22cb8',11,1.79889504204930114747e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
CREATE TABLE crewline_letters (
	id TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	recipient TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	caller TEXT NOT NULL, 
	request BLOB NOT NULL, 
	answer TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(sender) REFERENCES crewline_replicas (id) ON DELETE CASCADE
);
CREATE TABLE crewline_replicas (
	id TEXT NOT NULL, 
	beat BIGINT NOT NULL, 
	lease_seconds DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE crewline_run_snapshots (
	run_id TEXT NOT NULL, 
	snapshot TEXT NOT NULL, 
	PRIMARY KEY (run_id, snapshot), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
CREATE TABLE crewline_runs (
	id TEXT NOT NULL, 
	request_id TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	body TEXT NOT NULL, replica TEXT REFERENCES crewline_replicas (id), approvals INTEGER DEFAULT '0' NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (request_id)
);
INSERT INTO "crewline_runs" VALUES('a1d97d82fce22cb8','c8ca2cc76ccc479090f2450be942ca83','','PAUSED',1.79889504198521089548e+09,NULL,'{"id":"a1d97d82fce22cb8","workflow":"post/announce","request_id":"c8ca2cc76ccc479090f2450be942ca83","request_digest":"1cdc054f605c407dce4b6eecd57e9f3e2039d57efdccdd5e4cd317064e115e0d","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-bddb0c16c86fa378b65e38e69ee2c2cc-e1d030b5fe9c51f5-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":0.0,"started_at":1798895041.985211,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":11}',NULL,1);
CREATE TABLE crewline_sessions (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE crewline_steps (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, position), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_steps" VALUES('a1d97d82fce22cb8',0,'{"id":"announce","position":0,"skill":"post/announce","state":"PAUSED","started_at":1798895042.001481,"parameters":{"to":["ann","bo","cy","di","ed","flo","gus","hal"]},"parameters_digest":"efe5b3eb033b08e7e414b551a18ccb3f8f50ca13ab50336a6aa8637ebe3511b3","attempts":1,"resuming":true,"queued_at":1798895042.0014198,"question":"Publish?","waiting":true,"base_snapshot":""}');
INSERT INTO "crewline_steps" VALUES('a1d97d82fce22cb8',1,'{"id":"announce/send","position":1,"skill":"post/send","kind":"call","parent_id":"announce","state":"COMPLETED","progress":100.0,"started_at":1798895042.0152936,"ended_at":1798895042.0239258,"parameters":{"to":["ed","cy","hal","bo","flo","gus","di","ann"],"password":null},"call_key":"0:post/send:6b2fa6dbc71774d527ed0d09020936cfeb8cf8a6c87499f7933af0ccacb65884:1","caller_attempt":1,"attempts":1,"queued_at":1798895042.0152512,"base_snapshot":"","snapshot":"","result":"a1d97d82fce22cb8/announce/send","completed_at_sequence":5}');
INSERT INTO "crewline_steps" VALUES('a1d97d82fce22cb8',2,'{"id":"announce/send#2","position":2,"skill":"post/send","kind":"call","parent_id":"announce","state":"COMPLETED","progress":100.0,"started_at":1798895042.0282304,"ended_at":1798895042.0350358,"parameters":{"to":["ed","cy","hal","bo","flo","gus","di","ann"]},"call_key":"0:post/send:9223fd07fb0c49b57edc52683a2f60401677697d9711f8b126366a6503fe07a5:1","caller_attempt":1,"attempts":1,"queued_at":1798895042.028202,"base_snapshot":"","snapshot":"","result":"a1d97d82fce22cb8/announce/send#2","completed_at_sequence":7}');
INSERT INTO "crewline_steps" VALUES('a1d97d82fce22cb8',3,'{"id":"announce/send#3","position":3,"skill":"post/send","kind":"call","parent_id":"announce","state":"COMPLETED","progress":100.0,"started_at":1798895042.038315,"ended_at":1798895042.0452008,"parameters":{"to":["hal","ed","cy","bo","flo","gus","di","ann"],"password":"**********"},"call_key":"0:post/send:b9682ddf4ab7e2573e5dcf21515a23f65b2084bacc7280c96c4c03bbd37d9f1d:1","caller_attempt":1,"attempts":1,"queued_at":1798895042.0382874,"base_snapshot":"","snapshot":"","result":"a1d97d82fce22cb8/announce/send#3","completed_at_sequence":9}');
CREATE TABLE crewline_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT crewline_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "crewline_version" VALUES('v0002');
CREATE INDEX crewline_runs_by_start ON crewline_runs (started_at, id);
CREATE INDEX crewline_runs_by_state ON crewline_runs (state, started_at, id);
CREATE INDEX crewline_runs_by_session ON crewline_runs (session_id, started_at, id);
CREATE INDEX crewline_runs_by_replica ON crewline_runs (replica) WHERE replica IS NOT NULL;
COMMIT;
