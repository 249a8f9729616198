BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('877c8fd4-5345-4541-8da4-c707fb1742d1','1',1798895474000,1798895474000,'crewline');
CREATE TABLE crewline_blobs (
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	whole BOOLEAN NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (sha256)
);
INSERT INTO "crewline_blobs" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96',4,1,1.79889547576481151586e+09);
INSERT INTO "crewline_blobs" VALUES('listing:23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f',89,1,1.7988954757755174637e+09);
INSERT INTO "crewline_blobs" VALUES('d81c55f49c5bb0d36bc11e3966ec4efab66f8dfefbbc1761161ca9d230e5466a',5,1,1.79889547584448862074e+09);
INSERT INTO "crewline_blobs" VALUES('listing:13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98',89,1,1.79889547585849475857e+09);
INSERT INTO "crewline_blobs" VALUES('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e',5,1,1.7988954760183312893e+09);
INSERT INTO "crewline_blobs" VALUES('listing:856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018',93,1,1.79889547602158689503e+09);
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
INSERT INTO "crewline_documents" VALUES('0ac635b1cc61d02c','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","a.txt","kept"]],"value":9007199254740993}}},"output":"${{ steps.one.result }}"},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO "crewline_documents" VALUES('0ac635b1cc61d02c','result','9007199254740993');
INSERT INTO "crewline_documents" VALUES('07200840df792ef4','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["write","b.txt","saved"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["read"]],"value":null},"needs":["one"],"approval":"Go?"}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('ab1717f9abe790e4','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null},"undo":{"skill":"a/do","with":{"script":[["note","undo one"]],"value":null}}},"two":{"skill":"a/do","with":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('ab1717f9abe790e4','result','null');
INSERT INTO "crewline_documents" VALUES('3ede6cbb198a2a7d','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null}}}},"inputs":{},"context":{"project":"Лавка","history":["one"]}}');
INSERT INTO "crewline_documents" VALUES('5dca9890f572b7fe','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["wait","pause"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["note","two"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
INSERT INTO "crewline_documents" VALUES('ef682ef0c9110c28','plan','{"workflow":{"name":"test","steps":{"one":{"skill":"a/do","with":{"script":[["note","one"]],"value":null}},"two":{"skill":"a/do","with":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"needs":["one"]}}},"inputs":{},"context":{}}');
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
INSERT INTO "crewline_events" VALUES('0ac635b1cc61d02c',1,1.79889547573524212834e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('0ac635b1cc61d02c',2,1.7988954757429826259e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('0ac635b1cc61d02c',3,1.79889547574299955368e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('0ac635b1cc61d02c',4,1.79889547577840590479e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.008949604,"memory_used_bytes":62078976,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('0ac635b1cc61d02c',5,1.79889547577865242964e+09,'run_state','','COMPLETED','{"state":"COMPLETED"}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',1,1.79889547581686353684e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',2,1.79889547581892395022e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',3,1.79889547581894087787e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',4,1.79889547586179208756e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.006683012,"memory_used_bytes":62103552,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',5,1.79889547586209630966e+09,'approval_requested','two','Go?','{"skill":"a/do"}');
INSERT INTO "crewline_events" VALUES('07200840df792ef4',6,1.79889547586283397679e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',1,1.79889547590734767915e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',2,1.79889547591052317617e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',3,1.79889547591053557398e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',4,1.79889547592692446709e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000373928,"memory_used_bytes":62124032,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',5,1.79889547592716312401e+09,'skill_started','two','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',6,1.79889547594622397426e+09,'skill_failed','two','BROKEN: BROKEN on purpose','{"skill":"a/do","attempt":1,"code":"BROKEN","final":true}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',7,1.79889547594657015798e+09,'skill_started','one:undo','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',8,1.79889547597489452357e+09,'skill_completed','one:undo','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000385714,"memory_used_bytes":62205952,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('ab1717f9abe790e4',9,1.79889547597495412824e+09,'run_state','','FAILED','{"state":"FAILED"}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',1,1.79889547599639034272e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',2,1.7988954760025777816e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',3,1.7988954760025889874e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',4,1.79889547603180742271e+09,'skill_started','one/do','started','{"skill":"b/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',5,1.79889547659159803388e+09,'skill_completed','one/do','completed','{"skill":"b/do","attempt":1,"skipped":false,"seconds":0.009372376,"memory_used_bytes":62062592,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',6,1.79889547659751582141e+09,'approval_requested','one','Send it?','{"skill":"a/do"}');
INSERT INTO "crewline_events" VALUES('3ede6cbb198a2a7d',7,1.79889547659779214855e+09,'run_state','','waiting for an approval','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('5dca9890f572b7fe',1,1.79889547664315867419e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('5dca9890f572b7fe',2,1.79889547664400696754e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('5dca9890f572b7fe',3,1.79889547664401936531e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('5dca9890f572b7fe',4,1.79889547667357492443e+09,'run_state','','paused on request','{"state":"PAUSED"}');
INSERT INTO "crewline_events" VALUES('5dca9890f572b7fe',5,1798895476.6923,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.022002013,"memory_used_bytes":62287872,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('ef682ef0c9110c28',1,1.79889547677211093898e+09,'run_state','','PENDING','{"state":"PENDING"}');
INSERT INTO "crewline_events" VALUES('ef682ef0c9110c28',2,1.7988954767780005932e+09,'run_state','','RUNNING','{"state":"RUNNING"}');
INSERT INTO "crewline_events" VALUES('ef682ef0c9110c28',3,1.7988954767780184746e+09,'skill_started','one','started','{"skill":"a/do","attempt":1,"resumed":false}');
INSERT INTO "crewline_events" VALUES('ef682ef0c9110c28',4,1.79889547679719376564e+09,'skill_completed','one','completed','{"skill":"a/do","attempt":1,"skipped":false,"seconds":0.000386876,"memory_used_bytes":62291968,"tokens_used":0}');
INSERT INTO "crewline_events" VALUES('ef682ef0c9110c28',5,1.79889547679742217061e+09,'skill_started','two','started','{"skill":"a/do","attempt":1,"resumed":false}');
CREATE TABLE crewline_run_snapshots (
	run_id TEXT NOT NULL, 
	snapshot TEXT NOT NULL, 
	PRIMARY KEY (run_id, snapshot), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_run_snapshots" VALUES('0ac635b1cc61d02c','23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f');
INSERT INTO "crewline_run_snapshots" VALUES('07200840df792ef4','13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98');
INSERT INTO "crewline_run_snapshots" VALUES('3ede6cbb198a2a7d','856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018');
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
INSERT INTO "crewline_runs" VALUES('0ac635b1cc61d02c','done','shop','COMPLETED',1.79889547572472977641e+09,1.7988954757786357403e+09,'{"id":"0ac635b1cc61d02c","workflow":"test","request_id":"done","request_digest":"620b6cf4d671180a7b57f1f1f3102f10f7c1aeb24b451edd4823f23fc5f21e34","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-d5715a12712156df1273a70766db43cd-9d8aca47051ef4c9-03"},"state":"COMPLETED","paused":false,"ending":"COMPLETED","error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895475.7247298,"ended_at":1798895475.7786357,"first_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO "crewline_runs" VALUES('07200840df792ef4','asking','','PAUSED',1.79889547581273460388e+09,NULL,'{"id":"07200840df792ef4","workflow":"test","request_id":"asking","request_digest":"a071ab83d326867934183bbb1787837d5c382b413502b56954355994e493e91c","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-35a1860fbdb2d63b9b586b79b164a928-038d39b159078534-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895475.8127346,"ended_at":null,"first_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","abandoned_snapshot":"","last_sequence":6}');
INSERT INTO "crewline_runs" VALUES('ab1717f9abe790e4','failed','','FAILED',1.79889547590287518499e+09,1.7988954759749462604e+09,'{"id":"ab1717f9abe790e4","workflow":"test","request_id":"failed","request_digest":"2fdf9c6e5992241972bd2b9ce750d95f0d9e161104fd0c5841f0886284afd2ec","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-ce030d7d34f04027631b53f589c5a287-296d684c012c8c28-03"},"state":"FAILED","paused":false,"ending":"FAILED","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less.","retryable":false,"recovery_possible":false,"result":null},"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":100.0,"started_at":1798895475.9028752,"ended_at":1798895475.9749463,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":9}');
INSERT INTO "crewline_runs" VALUES('3ede6cbb198a2a7d','inside','shop','PAUSED',1.79889547599163842194e+09,NULL,'{"id":"3ede6cbb198a2a7d","workflow":"test","request_id":"inside","request_digest":"24abf6217c3df9978c223667f97a04c55f92d25d7b29821b3780b554e102fed5","priority":"medium","session_id":"shop","session_version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","trace_context":{"traceparent":"00-f9ea29bd44fe6cf108ecd1102e6c9d4b-10b7a977c5f92921-03"},"state":"PAUSED","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":0.0,"started_at":1798895475.9916384,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":7}');
INSERT INTO "crewline_runs" VALUES('5dca9890f572b7fe','paused','','PAUSED',1.79889547663593554497e+09,NULL,'{"id":"5dca9890f572b7fe","workflow":"test","request_id":"paused","request_digest":"b0c3ef02a6c56bedd32d2a22b96cf7747efb81e5aa15c916d67d09dc16825338","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-1712243b456aaf2ba84a79c6ab4ed6ec-12e69792470990e8-03"},"state":"PAUSED","paused":true,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895476.6359355,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}');
INSERT INTO "crewline_runs" VALUES('ef682ef0c9110c28','cut','','RUNNING',1.7988954767621126175e+09,NULL,'{"id":"ef682ef0c9110c28","workflow":"test","request_id":"cut","request_digest":"9ceef5a4e50c03e1af03c4668e69db831f53a75882aa81add49d8fe222f20fd5","priority":"medium","session_id":"","session_version":"","trace_context":{"traceparent":"00-802faff31c5d8368db2dfb85ab6f4130-eba27abf86042951-03"},"state":"RUNNING","paused":false,"ending":null,"error":null,"gaps":[],"known_gaps":[],"tokens_used":0,"token_budget":1000000,"token_budget_needed":0,"progress":50.0,"started_at":1798895476.7621126,"ended_at":null,"first_snapshot":"","snapshot":"","abandoned_snapshot":"","last_sequence":5}');
CREATE TABLE crewline_sessions (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "crewline_sessions" VALUES('shop','{"id":"shop","closed":false,"history":[{"version":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","time":1798895475.0023446,"cause":"create"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895475.039441,"cause":"update"},{"version":"60576b8981eb5788b3dad1e6f26465a37adc1131d437808f8088d24a1e6b362d","time":1798895475.0672472,"cause":"update"},{"version":"94e8cc98eed6c0d1f3d33751a03a42b2efd4c232607f2cabfea3c0e6d348ed6b","time":1798895475.0811348,"cause":"update"},{"version":"94ecca6d9f7045794f29164da4ec85dae174db998a44a19985ae33a3fa265b6b","time":1798895475.0988283,"cause":"update"},{"version":"26f51d3d7df6c8518add1960736329fcb42688f257aca993503567b63b057ee3","time":1798895475.1112719,"cause":"update"},{"version":"87bbf1d49a7c09ee49cc910bb4166f6818a1753ec4b3d71a144b4b659de55a14","time":1798895475.1272516,"cause":"update"},{"version":"cb4d65df9a570345a90ba63e56ea4037bcf51903a638302bd952019e1fa41c06","time":1798895475.1324546,"cause":"update"},{"version":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb","time":1798895475.1488411,"cause":"restore clean"}],"labels":{"start":"29e73d466a84ec642dfc6a4f8eb61fd23b043bbe6265f3a0b523064d62680e60","clean":"2847e73631769a878c6fe988b724816420da8aac8eb6e2ecb72d30cb0de9bedb"}}');
INSERT INTO "crewline_sessions" VALUES('old','{"id":"old","closed":true,"history":[{"version":"2bfd14f43d17fc7cea24e0917a8879b4b2f880b8baeec1b9d90fbaad655e71bd","time":1798895475.158493,"cause":"create"}],"labels":{}}');
CREATE TABLE crewline_steps (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, position), 
	FOREIGN KEY(run_id) REFERENCES crewline_runs (id) ON DELETE CASCADE
);
INSERT INTO "crewline_steps" VALUES('0ac635b1cc61d02c',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895475.7429514,"ended_at":1798895475.778362,"parameters":{"script":[["write","a.txt","kept"]],"value":9007199254740993},"parameters_digest":"e3821c79c07200d56709c68e0330246d83960c4c3c9a39041d61374bb083e2da","attempts":1,"answered":true,"queued_at":1798895475.7428875,"base_snapshot":"","snapshot":"23bd0dc5e782ab512159191bc1b88dacb85c1804ceaa52d51a0c42313a43453f","result":9007199254740993,"completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('07200840df792ef4',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895475.8189063,"ended_at":1798895475.8617408,"parameters":{"script":[["write","b.txt","saved"]],"value":null},"parameters_digest":"a74cc174bbf2586f78d855e2edb7a99f66b611f0930e224f58d666f97ccd910a","attempts":1,"answered":true,"queued_at":1798895475.8188765,"base_snapshot":"","snapshot":"13240372b8506a0bb0134b43d1056175683925efff0aa07138d8c735a387ff98","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('07200840df792ef4',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"PAUSED","parameters":{"script":[["read"]],"value":null},"parameters_digest":"9b7b301df91820f43ce78830d5610c816c148dfc2304d2974ff4d14d343049fd","question":"Go?","waiting":true}');
INSERT INTO "crewline_steps" VALUES('ab1717f9abe790e4',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895475.910504,"ended_at":1798895475.926892,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895475.9104736,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('ab1717f9abe790e4',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"FAILED","started_at":1798895475.9271522,"ended_at":1798895475.94619,"parameters":{"script":[["unless_open","gate",[["fail"]]]],"value":null},"parameters_digest":"124094b2a2cfbc5d003259e043814ad26e80f1c210cace3563a5ed5182b89c30","attempts":1,"failures":1,"queued_at":1798895475.9271324,"base_snapshot":"","error":{"code":"BROKEN","message":"BROKEN on purpose","details":{"n":1},"suggested_fix":"Try less."}}');
INSERT INTO "crewline_steps" VALUES('ab1717f9abe790e4',2,'{"id":"one:undo","position":2,"skill":"a/do","kind":"undo","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895475.946558,"ended_at":1798895475.9748473,"parameters":{"script":[["note","undo one"]],"value":null},"parameters_digest":"3df987f7691647ed50ccd741aebea9a43b09ecb354ad105e30bae9308337b1fb","owner_generation":0,"attempts":1,"queued_at":1798895475.9465342,"base_snapshot":"","snapshot":"","completed_at_sequence":8}');
INSERT INTO "crewline_steps" VALUES('3ede6cbb198a2a7d',0,'{"id":"one","position":0,"skill":"a/do","state":"PAUSED","started_at":1798895476.0025556,"parameters":{"script":[["unless_saved",[["write","draft.txt","first"],["checkpoint",{"draft":1}]]],["call","b/do",[["note","nested"],["produce",3]]],["approve","Send it?"],["note_file","draft.txt"],["set_context","code","sent"]],"value":null},"parameters_digest":"3e30aa84a369596bb33eddbb1ed2ec0ad58d3184531334fc496427a9431ad31e","attempts":1,"resuming":true,"queued_at":1798895476.002526,"question":"Send it?","waiting":true,"checkpoint":{"draft":1},"base_snapshot":"","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018"}');
INSERT INTO "crewline_steps" VALUES('3ede6cbb198a2a7d',1,'{"id":"one/do","position":1,"skill":"b/do","kind":"call","parent_id":"one","state":"COMPLETED","progress":100.0,"started_at":1798895476.0317822,"ended_at":1798895476.5915456,"parameters":{"script":[["note","nested"],["produce",3]],"value":null},"call_key":"0:b/do:69cd55fc5a461f2bb1725cbdd9fb447108749892d79c5d787cbf21180f20a54e:1","caller_attempt":1,"attempts":1,"queued_at":1798895476.0317588,"base_snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","snapshot":"856283cb22326a4fe4393a693d012de11c4f4c144904bb3b52bce14600a96018","result":"xxx","completed_at_sequence":5}');
INSERT INTO "crewline_steps" VALUES('5dca9890f572b7fe',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895476.6439888,"ended_at":1798895476.69225,"parameters":{"script":[["wait","pause"]],"value":null},"parameters_digest":"53acb6fa92905fba62f75717b98bb89193880f29d95809a777d77c0d9e713b7e","attempts":1,"answered":true,"queued_at":1798895476.6439588,"base_snapshot":"","snapshot":"","completed_at_sequence":5}');
INSERT INTO "crewline_steps" VALUES('5dca9890f572b7fe',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"]}');
INSERT INTO "crewline_steps" VALUES('ef682ef0c9110c28',0,'{"id":"one","position":0,"skill":"a/do","state":"COMPLETED","progress":100.0,"started_at":1798895476.7779682,"ended_at":1798895476.7971463,"parameters":{"script":[["note","one"]],"value":null},"parameters_digest":"5c25db36bfd95d5212f97d87ab8be2ef91fe073b5f50f12fdfda1dd62132f3cb","attempts":1,"answered":true,"queued_at":1798895476.7779303,"base_snapshot":"","snapshot":"","completed_at_sequence":4}');
INSERT INTO "crewline_steps" VALUES('ef682ef0c9110c28',1,'{"id":"two","position":1,"skill":"a/do","needs":["one"],"state":"RUNNING","started_at":1798895476.7974033,"parameters":{"script":[["checkpoint","half"],["wait","gate"]],"value":null},"parameters_digest":"531e6893ad9c1e38c6e2c567b972c9793f83216e046b8de3cd53906a0601596b","attempts":1,"under_way":true,"queued_at":1798895476.7973728,"checkpoint":"half","base_snapshot":"","snapshot":""}');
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
INSERT INTO "workflow_input" VALUES('0ac635b1cc61d02c:1d6b8a107f634c0ea5e3b4358bfe5fb4','{"namedArgs":{},"positionalArgs":["0ac635b1cc61d02c"]}',1798895475000);
INSERT INTO "workflow_input" VALUES('07200840df792ef4:2ecfb2d8e5c44a229ac35b60a16fc81d','{"namedArgs":{},"positionalArgs":["07200840df792ef4"]}',1798895475000);
INSERT INTO "workflow_input" VALUES('ab1717f9abe790e4:63f53d8bac3e4af7943db6e35bf7803f','{"namedArgs":{},"positionalArgs":["ab1717f9abe790e4"]}',1798895475000);
INSERT INTO "workflow_input" VALUES('3ede6cbb198a2a7d:fbb4422f8e754595924d39ed6050064d','{"namedArgs":{},"positionalArgs":["3ede6cbb198a2a7d"]}',1798895475000);
INSERT INTO "workflow_input" VALUES('5dca9890f572b7fe:dfa1811acb2c41d8a975c9df1d14d866','{"namedArgs":{},"positionalArgs":["5dca9890f572b7fe"]}',1798895476000);
INSERT INTO "workflow_input" VALUES('ef682ef0c9110c28:eeb171d58714463390d0e88fbdf93bf1','{"namedArgs":{},"positionalArgs":["ef682ef0c9110c28"]}',1798895476000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('0ac635b1cc61d02c:1d6b8a107f634c0ea5e3b4358bfe5fb4','null',NULL,1798895475000);
INSERT INTO "workflow_output" VALUES('07200840df792ef4:2ecfb2d8e5c44a229ac35b60a16fc81d','null',NULL,1798895475000);
INSERT INTO "workflow_output" VALUES('ab1717f9abe790e4:63f53d8bac3e4af7943db6e35bf7803f','null',NULL,1798895475000);
INSERT INTO "workflow_output" VALUES('3ede6cbb198a2a7d:fbb4422f8e754595924d39ed6050064d','null',NULL,1798895476000);
INSERT INTO "workflow_output" VALUES('5dca9890f572b7fe:dfa1811acb2c41d8a975c9df1d14d866','null',NULL,1798895476000);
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
INSERT INTO "workflow_status" VALUES('0ac635b1cc61d02c:1d6b8a107f634c0ea5e3b4358bfe5fb4','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895475000,1798895475000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895475000,'null',NULL,NULL,0,'crewline','fe39559b-fe1d-4775-a5e9-9bd9962a6355',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('07200840df792ef4:2ecfb2d8e5c44a229ac35b60a16fc81d','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895475000,1798895475000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895475000,'null',NULL,NULL,0,'crewline','c8864d68-2d61-468c-828c-6ed46c2233d4',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('ab1717f9abe790e4:63f53d8bac3e4af7943db6e35bf7803f','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895475000,1798895475000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895475000,'null',NULL,NULL,0,'crewline','168192f1-2eba-4d02-b01b-e7170c9245cf',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('3ede6cbb198a2a7d:fbb4422f8e754595924d39ed6050064d','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895475000,1798895476000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895476000,'null',NULL,NULL,0,'crewline','951ff164-0c80-40c1-a3eb-26d9066ff6c8',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('5dca9890f572b7fe:dfa1811acb2c41d8a975c9df1d14d866','SUCCESS','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895476000,1798895476000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895476000,'null',NULL,NULL,0,'crewline','7baddac2-8045-4de7-9724-42dde71feab6',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('ef682ef0c9110c28:eeb171d58714463390d0e88fbdf93bf1','PENDING','drive',NULL,NULL,NULL,NULL,NULL,NULL,'local',1798895476000,1798895476000,'1','',NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'b058d159-bf74-433a-b2c4-2015134c1442',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'crewline','b058d159-bf74-433a-b2c4-2015134c1442',NULL,NULL,NULL,NULL,NULL);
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
