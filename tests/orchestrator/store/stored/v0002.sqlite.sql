BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('d47840ea-f1db-4b7c-85e8-9308133468bd','1',1798895464000,1798895464000,'crewline');
CREATE TABLE crewline_blobs (
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	whole BOOLEAN NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (sha256)
);
INSERT INTO "crewline_blobs" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96',4,1,1.79889546476221251491e+09);
INSERT INTO "crewline_blobs" VALUES('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f',89,1,1.79889546479415392875e+09);
INSERT INTO "crewline_blobs" VALUES('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a',5,1,1.79889546485445308687e+09);
INSERT INTO "crewline_blobs" VALUES('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98',89,1,1.79889546486421275138e+09);
INSERT INTO "crewline_blobs" VALUES('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e',5,1,1.79889546494484519958e+09);
INSERT INTO "crewline_blobs" VALUES('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018',93,1,1.79889546494601583479e+09);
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
INSERT INTO "crewline_chunks" VALUES('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e',0,X'6669727374');
INSERT INTO "crewline_chunks" VALUES('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018',0,X'7B2264726166742E747874223A5B2261373933376236346238636161353866303337323162623662616366356337386362323335666562653065373062316238346364393935343134363161303865222C352C66616C73652C22225D7D');
CREATE TABLE crewline_contexts (
	session_id TEXT NOT NULL, 
	version TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (session_id, version), 
	FOREIGN KEY(session_id) REFERENCES crewline_sessions (id)
);
INSERT INTO "crewline_contexts" VALUES('shop','29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60','{"project":"Лавка","password":"hunter2"}');
INSERT INTO "crewline_contexts" VALUES('shop','2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb','{"project":"Лавка","history":["one"]}');
INSERT INTO "crewline_contexts" VALUES('shop','60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d','{"project":"Лавка","history":["one",0]}');
INSERT INTO "crewline_contexts" VALUES('shop','94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b','{"project":"Лавка","history":["one",1]}');
INSERT INTO "crewline_contexts" VALUES('shop','94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b','{"project":"Лавка","history":["one",2]}');
INSERT INTO "crewline_contexts" VALUES('shop','26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3','{"project":"Лавка","history":["one",3]}');
INSERT INTO "crewline_contexts" VALUES('shop','87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14','{"project":"Лавка","history":["one",4]}');
INSERT INTO "crewline_contexts" VALUES('shop','cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06','{"project":"Лавка","history":["one",5]}');
INSERT INTO "crewline_contexts" VALUES('old','2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd','{"n":1}');
CREATE TABLE crewline_documents (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_documents" VALUES('9a92cd1330cf8e66','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","a.txt","kept"]],"value":9007199254740993}}},"output":"${{ steps.one.result }}"},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO "crewline_documents" VALUES('9a92cd1330cf8e66','result','9007199254740993');
INSERT INTO "crewline_documents" VALUES('068cd1104105830f','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","b.txt","saved"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["read"]],"value":null},"needs":["one"],"approval":"Go?"}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('fd33d8b5116d0a6c','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null},"undo":{"skill":"a/do","with":{"script":[["note","undo one"]],"value":null}}},"two":{"skill":"a/do","with":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('fd33d8b5116d0a6c','result','null');
INSERT INTO "crewline_documents" VALUES('12301ab69ff2c3df','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null}}}},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO "crewline_documents" VALUES('dc5b8cf90b7ba713','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["wait","pause"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["note","two"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('20e25ae47afc8ab5','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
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
INSERT INTO "crewline_events" VALUES('9a92cd1330cf8e66',1,1.79889546473710083959e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('9a92cd1330cf8e66',2,1.79889546473774623869e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('9a92cd1330cf8e66',3,1798895464.73776,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('9a92cd1330cf8e66',4,1.79889546479510521888e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.006440279,"memory_used_bytes":63307776,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('9a92cd1330cf8e66',5,1.79889546479527235025e+09,'run_state','','COMPLETED','{"state":"COMPLETED"}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',1,1.79889546483947324754e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',2,1.79889546483997488026e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',3,1.79889546483998847008e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',4,1.79889546486622285844e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.002864183,"memory_used_bytes":63344640,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',5,1.79889546486635041235e+09,'approval_requested','two','Go?','{"skill":"a/do"}');
INSERT INTO "crewline_events" VALUES('068cd1104105830f',6,1.79889546486638927458e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',1,1.79889546488634085655e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',2,1.79889546488676643374e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',3,1.79889546488677597047e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',4,1.79889546489178681369e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000354198,"memory_used_bytes":63361024,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',5,1.79889546489434528353e+09,'skill_started','two','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',6,1.79889546490496134755e+09,'skill_failed','two','BROKEN: BROKEN on purpose','{"skill":"a/do","attempt":1,"code":"BROKEN","final":true}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',7,1.79889546490510702139e+09,'skill_started','one:undo','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',8,1.79889546491482186316e+09,'skill_completed','one:undo','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000206548,"memory_used_bytes":63373312,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('fd33d8b5116d0a6c',9,1.79889546491487169266e+09,'run_state','','FAILED','{"state":"FAILED"}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',1,1.79889546493428540232e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',2,1.79889546493467211716e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',3,1.7988954649346811771e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',4,1.79889546495532131201e+09,'skill_started','one/do','started','{"skill":"b/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',5,1.79889546533248424527e+09,'skill_completed','one/do','completed','{"skill":"b/do","attempt":1,"skipped":false,"seconds":0.006637295,"memory_used_bytes":63320064,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',6,1.79889546533888792989e+09,'approval_requested','one','Send it?','{"skill":"a/do"}');
INSERT INTO "crewline_events" VALUES('12301ab69ff2c3df',7,1.79889546534160542487e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('dc5b8cf90b7ba713',1,1.79889546536397528647e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('dc5b8cf90b7ba713',2,1.79889546536511063575e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('dc5b8cf90b7ba713',3,1.79889546536512017252e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('dc5b8cf90b7ba713',4,1.79889546538416671755e+09,'run_state','','paused on request','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('dc5b8cf90b7ba713',5,1.79889546539424204823e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.021040897,"memory_used_bytes":63463424,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('20e25ae47afc8ab5',1,1.79889546546232175828e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('20e25ae47afc8ab5',2,1.79889546546272277834e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('20e25ae47afc8ab5',3,1.79889546546273255351e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('20e25ae47afc8ab5',4,1.79889546547491097454e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000400206,"memory_used_bytes":63467520,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('20e25ae47afc8ab5',5,1.79889546547504401209e+09,'skill_started','two','started','{"skill":"a/do","attempt":1,"resumed":false}');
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
INSERT INTO "crewline_run_snapshots" VALUES('9a92cd1330cf8e66','23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f');
INSERT INTO "crewline_run_snapshots" VALUES('068cd1104105830f','13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98');
INSERT INTO "crewline_run_snapshots" VALUES('12301ab69ff2c3df','856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018');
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
INSERT INTO "crewline_runs" VALUES('9a92cd1330cf8e66','done','shop','COMPLETED',1.79889546472363328938e+09,1.79889546479526162142e+09,'{"id":"9a92cd1330cf8e66","workflow":"test","request_id":"done","request_digest":"3b7e038d677173d10faf5c791b435e586a6d7330fd58f4c5421a85001c158e76","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-f67d7560cfe32c1f54ebefd7ae32c75e-65d7bb5b3ce6d2d3-03"},"state":"COMPLETED","paused":false,"ending":"COMPLETED","error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895464.7236333,"ended_at":1798895464.7952616,"first_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","abandoned_snapshot":"","last_sequence":5}',NULL,0);
INSERT INTO "crewline_runs" VALUES('068cd1104105830f','asking','','PAUSED',1.79889546482957935337e+09,NULL,'{"id":"068cd1104105830f","workflow":"test","request_id":"asking","request_digest":"5f4d1ec89414f75c78752b997ba60976559b193ef6259a771dea0f9dc1444456","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-59e0db4593f597b7cf831264c0b67343-2bd5cf2e3be21078-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895464.8295794,"ended_at":null,"first_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","abandoned_snapshot":"","last_sequence":6}',NULL,1);
INSERT INTO "crewline_runs" VALUES('fd33d8b5116d0a6c','failed','','FAILED',1.79889546488023519517e+09,1.79889546491486454005e+09,'{"id":"fd33d8b5116d0a6c","workflow":"test","request_id":"failed","request_digest":"8a20d99b0cbc5cdd576ede54cc501791218787aa810f5a2476c166cbdc3e8926","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-978ed13dc20659cab89bb80a39aca996-fec05bdad4636d43-03"},"state":"FAILED","paused":false,"ending":"FAILED","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less.","retryable":false,"recovery_possible":false,"result":null},"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895464.8802352,"ended_at":1798895464.9148645,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":9}',NULL,0);
INSERT INTO "crewline_runs" VALUES('12301ab69ff2c3df','inside','shop','PAUSED',1.79889546493162965777e+09,NULL,'{"id":"12301ab69ff2c3df","workflow":"test","request_id":"inside","request_digest":"183356419e06537fea7e52d7a842d8a72f53188971ab832ba5b454416fc260a7","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-14548a9a269d354d7f26ba43ddd9813e-c72f529d6ec9949a-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":0.0,"started_at":1798895464.9316297,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":7}',NULL,1);
INSERT INTO "crewline_runs" VALUES('dc5b8cf90b7ba713','paused','','PAUSED',1798895465.36197,NULL,'{"id":"dc5b8cf90b7ba713","workflow":"test","request_id":"paused","request_digest":"8b388f8e04b9f9a9d006290610a1a50d365d8e31724a3e2590d8c9c4b0369c2d","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-ada43b46b0ec7b33ba3b4e32b57e7239-e76603e464207b8c-03"},"state":"PAUSED","paused":true,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895465.36197,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}',NULL,0);
INSERT INTO "crewline_runs" VALUES('20e25ae47afc8ab5','cut','','RUNNING',1.79889546545849871635e+09,NULL,'{"id":"20e25ae47afc8ab5","workflow":"test","request_id":"cut","request_digest":"ef03548109fb660ce236107c6ad3b6cda6eb760bb17c9659a08bc61118d3d331","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-e4e914e6b34cde72d00e2755f3e181d5-56452c1eb8d8268c-03"},"state":"RUNNING","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895465.4584987,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}',NULL,0);
CREATE TABLE crewline_sessions (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "crewline_sessions" VALUES('shop','{"id":"shop","closed":false,"history":[{"version":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","time":1798895464.1169443,"cause":"create"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895464.167197,"cause":"update"},{"version":"60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d","time":1798895464.2001488,"cause":"update"},{"version":"94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b","time":1798895464.2190526,"cause":"update"},{"version":"94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b","time":1798895464.2319043,"cause":"update"},{"version":"26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3","time":1798895464.2555654,"cause":"update"},{"version":"87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14","time":1798895464.260691,"cause":"update"},{"version":"cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06","time":1798895464.272664,"cause":"update"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895464.2776887,"cause":"restore clean"}],"labels":{"start":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","clean":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb"}}');
INSERT INTO "crewline_sessions" VALUES('old','{"id":"old","closed":true,"history":[{"version":"2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd","time":1798895464.28336,"cause":"create"}],"labels":{}}');
CREATE TABLE crewline_steps (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, position), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_steps" VALUES('9a92cd1330cf8e66',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895464.7377234,"ended_at":1798895464.7950513,"parameters":{"script":[["write","a.txt","kept"]],"value":9007199254740993},"parameters_digest":"e3821c79c07200d56709c68e0330246d83960c4c3c9a39041d61374bb083e2da","attempts":1,"answered":true,"queued_at":1798895464.737672,"base_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","result":9007199254740993,"completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('068cd1104105830f',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895464.8399606,"ended_at":1798895464.8661823,"parameters":{"script":[["write","b.txt","saved"]],"value":null},"parameters_digest":"a74cc174bbf2586f78d855e2edb7a99f66b611f0930e224f58d666f97ccd910a","attempts":1,"answered":true,"queued_at":1798895464.839923,"base_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('068cd1104105830f',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"PAUSED","parameters":{"script":[["read"]],"value":null},"parameters_digest":"9b7b301df91820f43ce78830d5610c816c148dfc2304d2974ff4d14d343049fd","question":"Go?","waiting":true}');
INSERT INTO "crewline_steps" VALUES('fd33d8b5116d0a6c',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895464.8867545,"ended_at":1798895464.8917603,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895464.8867204,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('fd33d8b5116d0a6c',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"FAILED","started_at":1798895464.894328,"ended_at":1798895464.9049354,"parameters":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"parameters_digest":"124094b2a2cfbc5d003259e043814ad26e80f1c210cace3563a5ed5182b89c30","attempts":1,"failures":1,"queued_at":1798895464.8942983,"base_snapshot":"","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less."}}');
INSERT INTO "crewline_steps" VALUES('fd33d8b5116d0a6c',2,'{"id":"one:undo","position":2,"skill":"a/do","kind":"undo","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895464.9050975,"ended_at":1798895464.9147937,"parameters":{"script":[["note","undo one"]],"value":null},"parameters_digest":"3df987f7691647ed50ccd741aebea9a43b09ecb354ad105e30bae9308337b1fb","owner_generation":0,"attempts":1,"queued_at":1798895464.9050791,"base_snapshot":"","snapshot":"","completed_at_sequence":8}');
INSERT INTO "crewline_steps" VALUES('12301ab69ff2c3df',0,'{"id":"one","position":0,"skill":"a/do","state":"PAUSED","started_at":1798895464.9346611,"parameters":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null},"parameters_digest":"3e30aa84a369596bb33eddbb1ed2ec0ad58d3184531334fc496427a9431ad31e","attempts":1,"resuming":true,"queued_at":1798895464.9346356,"question":"Send it?","waiting":true,"checkpoint":{"draft":1},"base_snapshot":"","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018"}');
INSERT INTO "crewline_steps" VALUES('12301ab69ff2c3df',1,'{"id":"one/do","position":1,"skill":"b/do","kind":"call","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895464.9552994,"ended_at":1798895465.3324392,"parameters":{"script":[["note","nested"],["produce",3]],"value":null},"call_key":"0:b/do:69cd55fc5a461f2bb1725cbdd9fb447108749892d79c5d787cbf21180f20a54e:1","caller_attempt":1,"attempts":1,"queued_at":1798895464.9552758,"base_snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","result":"xxx","completed_at_sequence":5}');
INSERT INTO "crewline_steps" VALUES('dc5b8cf90b7ba713',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895465.3650973,"ended_at":1798895465.3942158,"parameters":{"script":[["wait","pause"]],"value":null},"parameters_digest":"53acb6fa92905fba62f75717b98bb89193880f29d95809a777d77c0d9e713b7e","attempts":1,"answered":true,"queued_at":1798895465.3650684,"base_snapshot":"","snapshot":"","completed_at_sequence":5}');
INSERT INTO "crewline_steps" VALUES('dc5b8cf90b7ba713',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"]}');
INSERT INTO "crewline_steps" VALUES('20e25ae47afc8ab5',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895465.4627113,"ended_at":1798895465.4748824,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895465.462681,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('20e25ae47afc8ab5',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"RUNNING","started_at":1798895465.4750347,"parameters":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"parameters_digest":"531e6893ad9c1e38c6e2c567b972c9793f83216e046b8de3cd53906a0601596b","attempts":1,"under_way":true,"queued_at":1798895465.4750173,"checkpoint":"half","base_snapshot":"","snapshot":""}');
CREATE TABLE crewline_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT crewline_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "crewline_version" VALUES('v0002');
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
INSERT INTO "workflow_input" VALUES('9a92cd1330cf8e66:134239e75368405e9a46da8cad7416e1','{"namedArgs":{},"positionalArgs":["9a92cd1330cf8e66"]}',1798895464000);
INSERT INTO "workflow_input" VALUES('068cd1104105830f:3bd7229b00824969ae48895c2ee4b021','{"namedArgs":{},"positionalArgs":["068cd1104105830f"]}',1798895464000);
INSERT INTO "workflow_input" VALUES('fd33d8b5116d0a6c:4f5c6b2512274e44a26279b716f39dbf','{"namedArgs":{},"positionalArgs":["fd33d8b5116d0a6c"]}',1798895464000);
INSERT INTO "workflow_input" VALUES('12301ab69ff2c3df:fb6ab66ea7274651b6fad9cdb8e8afa3','{"namedArgs":{},"positionalArgs":["12301ab69ff2c3df"]}',1798895464000);
INSERT INTO "workflow_input" VALUES('dc5b8cf90b7ba713:2ea0d17958e84ec3b95d964a93cf870e','{"namedArgs":{},"positionalArgs":["dc5b8cf90b7ba713"]}',1798895465000);
INSERT INTO "workflow_input" VALUES('20e25ae47afc8ab5:86937cf0fa1245d0b38c9229fd9de728','{"namedArgs":{},"positionalArgs":["20e25ae47afc8ab5"]}',1798895465000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('9a92cd1330cf8e66:134239e75368405e9a46da8cad7416e1','null',NULL,1798895464000);
INSERT INTO "workflow_output" VALUES('068cd1104105830f:3bd7229b00824969ae48895c2ee4b021','null',NULL,1798895464000);
INSERT INTO "workflow_output" VALUES('fd33d8b5116d0a6c:4f5c6b2512274e44a26279b716f39dbf','null',NULL,1798895464000);
INSERT INTO "workflow_output" VALUES('12301ab69ff2c3df:fb6ab66ea7274651b6fad9cdb8e8afa3','null',NULL,1798895465000);
INSERT INTO "workflow_output" VALUES('dc5b8cf90b7ba713:2ea0d17958e84ec3b95d964a93cf870e','null',NULL,1798895465000);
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
INSERT INTO "workflow_status" VALUES('9a92cd1330cf8e66:134239e75368405e9a46da8cad7416e1','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895464000,1798895464000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895464000,'null',NULL,NULL,0,'crewline','f0131be5-5cc4-42d8-be02-942c4ff01e15',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('068cd1104105830f:3bd7229b00824969ae48895c2ee4b021','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895464000,1798895464000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895464000,'null',NULL,NULL,0,'crewline','bfa14dc5-8b09-435a-b43b-79fc4dde38d1',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('fd33d8b5116d0a6c:4f5c6b2512274e44a26279b716f39dbf','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895464000,1798895464000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895464000,'null',NULL,NULL,0,'crewline','62b656a0-5edb-41a8-9be9-f28cc9e03ecc',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('12301ab69ff2c3df:fb6ab66ea7274651b6fad9cdb8e8afa3','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895464000,1798895465000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895465000,'null',NULL,NULL,0,'crewline','2ce0200a-e04b-4711-9ddc-15e896ace61a',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('dc5b8cf90b7ba713:2ea0d17958e84ec3b95d964a93cf870e','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895465000,1798895465000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895465000,'null',NULL,NULL,0,'crewline','4bda1e4f-5567-41c2-b6a4-533e07e6c870',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('20e25ae47afc8ab5:86937cf0fa1245d0b38c9229fd9de728','PENDING','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895465000,1798895465000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'d1e49d9b-5fcc-4277-ad3e-095dacada948',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'crewline','d1e49d9b-5fcc-4277-ad3e-095dacada948',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX crewline_runs_by_start ON crewline_runs (started_at, id);
CREATE INDEX crewline_runs_by_state ON crewline_runs (state, started_at, id);
CREATE INDEX crewline_runs_by_session ON crewline_runs (session_id, started_at, id);
CREATE INDEX crewline_runs_by_replica ON crewline_runs (replica) WHERE replica IS NOT NULL;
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
