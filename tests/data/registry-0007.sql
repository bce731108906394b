BEGIN TRANSACTION;
CREATE TABLE alert_closings (
	alert_id INTEGER NOT NULL, 
	how TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (alert_id), 
	FOREIGN KEY(alert_id) REFERENCES alerts (id)
);
INSERT INTO "alert_closings" VALUES(1,'dismissed','expected','tests','2027-01-07 08:52:46.477971');
CREATE TABLE alerts (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	signal TEXT NOT NULL, 
	evidence JSON NOT NULL, 
	action TEXT NOT NULL, 
	note TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "alerts" VALUES(1,'support','production',2,'quality','{"rule":"previous","since":"2027-01-07T08:52:46.459359+00:00","count":20,"level":0.0,"reference_version":1,"reference_count":40,"reference_level":1.0,"statistic":8.32037960805357,"limit":8,"tags":[]}','none','','2027-01-07 08:52:46.459359');
CREATE TABLE announcements (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	subject_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "announcements" VALUES(1,'promotion.decided',1,'2027-01-07 08:52:46.045065');
INSERT INTO "announcements" VALUES(2,'label.moved',1,'2027-01-07 08:52:46.045065');
INSERT INTO "announcements" VALUES(3,'promotion.decided',2,'2027-01-07 08:52:46.182047');
INSERT INTO "announcements" VALUES(4,'label.moved',2,'2027-01-07 08:52:46.182047');
INSERT INTO "announcements" VALUES(5,'label.moved',3,'2027-01-07 08:52:46.211906');
INSERT INTO "announcements" VALUES(6,'alert.opened',1,'2027-01-07 08:52:46.459359');
INSERT INTO "announcements" VALUES(7,'alert.closed',1,'2027-01-07 08:52:46.477971');
CREATE TABLE approvals (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "approvals" VALUES(1,'support',1,'tests','2027-01-07 08:52:45.817622');
CREATE TABLE archive_events (
	id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	archived BOOLEAN NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "archive_events" VALUES(1,7,1,'tests','2027-01-07 08:52:46.386757');
CREATE TABLE attempts (
	run_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	side TEXT NOT NULL, 
	case_id TEXT NOT NULL, 
	phase TEXT NOT NULL, 
	repeat INTEGER NOT NULL, 
	outcome TEXT NOT NULL, 
	latency_ms DOUBLE NOT NULL, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	cost DOUBLE, 
	at DATETIME NOT NULL, 
	transcript JSON NOT NULL, first_token_ms DOUBLE, request_key TEXT, replayed BOOLEAN DEFAULT 0 NOT NULL, version_used BOOLEAN, 
	PRIMARY KEY (run_id, number), 
	FOREIGN KEY(run_id) REFERENCES runs (id), 
	FOREIGN KEY(trial_id) REFERENCES trials (id)
);
INSERT INTO "attempts" VALUES(1,1,1,'candidate','c0','main',0,'answered',4.844,100,10,2.1e-05,'2027-01-07 08:52:46.038156','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(1,2,1,'candidate','c1','main',0,'answered',3.895,100,10,2.1e-05,'2027-01-07 08:52:46.038430','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,1,2,'baseline','c0','main',0,'answered',3.524,100,10,2.1e-05,'2027-01-07 08:52:46.126991','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,2,2,'candidate','c0','main',0,'answered',3.617,100,10,2.1e-05,'2027-01-07 08:52:46.127593','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,3,2,'candidate','c1','main',0,'answered',3.402,100,10,2.1e-05,'2027-01-07 08:52:46.127815','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,4,2,'baseline','c1','main',0,'answered',2.815,100,10,2.1e-05,'2027-01-07 08:52:46.127985','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,5,2,'baseline','c0','confirm',0,'answered',3.985,100,10,2.1e-05,'2027-01-07 08:52:46.139916','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,6,2,'candidate','c0','confirm',0,'answered',4.042,100,10,2.1e-05,'2027-01-07 08:52:46.140222','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,7,2,'candidate','c0','confirm',1,'answered',4.009,100,10,2.1e-05,'2027-01-07 08:52:46.140888','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,8,2,'baseline','c0','confirm',1,'answered',4.082,100,10,2.1e-05,'2027-01-07 08:52:46.141171','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,9,2,'baseline','c0','confirm',4,'answered',3.013,100,10,2.1e-05,'2027-01-07 08:52:46.143018','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,10,2,'candidate','c0','confirm',4,'answered',3.616,100,10,2.1e-05,'2027-01-07 08:52:46.143912','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,11,2,'baseline','c0','confirm',5,'answered',7.175,100,10,2.1e-05,'2027-01-07 08:52:46.148421','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,12,2,'candidate','c0','confirm',5,'answered',7.757,100,10,2.1e-05,'2027-01-07 08:52:46.148719','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,13,2,'baseline','c0','confirm',2,'answered',11.972,100,10,2.1e-05,'2027-01-07 08:52:46.149679','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,14,2,'candidate','c0','confirm',2,'answered',12.003,100,10,2.1e-05,'2027-01-07 08:52:46.150031','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,15,2,'candidate','c0','confirm',3,'answered',11.556,100,10,2.1e-05,'2027-01-07 08:52:46.150330','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,16,2,'baseline','c0','confirm',3,'answered',11.844,100,10,2.1e-05,'2027-01-07 08:52:46.151062','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,17,2,'baseline','c0','confirm',6,'answered',8.436,100,10,2.1e-05,'2027-01-07 08:52:46.151534','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,18,2,'candidate','c0','confirm',6,'answered',7.654,100,10,2.1e-05,'2027-01-07 08:52:46.151638','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,19,2,'candidate','c0','confirm',7,'answered',3.239,100,10,2.1e-05,'2027-01-07 08:52:46.151742','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,20,2,'baseline','c0','confirm',7,'answered',3.31,100,10,2.1e-05,'2027-01-07 08:52:46.152122','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,21,2,'candidate','c0','confirm',8,'answered',2.224,100,10,2.1e-05,'2027-01-07 08:52:46.152327','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,22,2,'baseline','c0','confirm',8,'answered',2.62,100,10,2.1e-05,'2027-01-07 08:52:46.152418','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,23,2,'candidate','c0','confirm',9,'answered',2.109,100,10,2.1e-05,'2027-01-07 08:52:46.152505','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,24,2,'baseline','c0','confirm',9,'answered',1.527,100,10,2.1e-05,'2027-01-07 08:52:46.152677','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,25,2,'candidate','c0','main',1,'answered',1.858,100,10,2.1e-05,'2027-01-07 08:52:46.163213','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,26,2,'baseline','c0','main',1,'answered',1.876,100,10,2.1e-05,'2027-01-07 08:52:46.163419','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,27,2,'baseline','c1','main',1,'answered',1.607,100,10,2.1e-05,'2027-01-07 08:52:46.163522','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,28,2,'candidate','c1','main',1,'answered',1.498,100,10,2.1e-05,'2027-01-07 08:52:46.163608','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,29,2,'candidate','c0','main',2,'answered',3.053,100,10,2.1e-05,'2027-01-07 08:52:46.174080','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,30,2,'candidate','c1','main',2,'answered',2.988,100,10,2.1e-05,'2027-01-07 08:52:46.174190','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,31,2,'baseline','c1','main',2,'answered',2.719,100,10,2.1e-05,'2027-01-07 08:52:46.174276','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,32,2,'baseline','c0','main',2,'answered',3.52,100,10,2.1e-05,'2027-01-07 08:52:46.174358','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,33,2,'candidate','c0','main',3,'answered',2.105,100,10,2.1e-05,'2027-01-07 08:52:46.174444','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,34,2,'baseline','c0','main',3,'answered',1.821,100,10,2.1e-05,'2027-01-07 08:52:46.174522','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,35,2,'baseline','c1','main',3,'answered',1.474,100,10,2.1e-05,'2027-01-07 08:52:46.174602','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(2,36,2,'candidate','c1','main',3,'answered',1.515,100,10,2.1e-05,'2027-01-07 08:52:46.174806','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(3,1,3,'1','c0','main',0,'answered',3.379,100,10,2.1e-05,'2027-01-07 08:52:46.264218','{"output":"wrong and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(3,2,3,'2','c0','main',0,'answered',3.239,100,10,2.1e-05,'2027-01-07 08:52:46.264550','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(3,3,3,'1','c1','main',0,'answered',3.932,100,10,2.1e-05,'2027-01-07 08:52:46.265926','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
INSERT INTO "attempts" VALUES(3,4,3,'2','c1','main',0,'answered',5.572,100,10,2.1e-05,'2027-01-07 08:52:46.267326','{"output":"right and kind","tool_calls":null,"finish_reason":"stop","model":"fake-2027","error":null,"refused":false,"reasoning":null,"parsed":false,"metadata":null,"extras":null,"turns":null,"context":null,"files":null,"composed":false}',NULL,NULL,0,NULL);
CREATE TABLE call_leases (
	id INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	request_id INTEGER NOT NULL, 
	calls INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE contents (
	digest TEXT NOT NULL, 
	body JSON NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "contents" VALUES('be9cc5d778816474ef5b4ee83473f0b76c08db97a5a0b417ef22b6e6f16cfc56','{"name":"lookup","description":"Finds an order","parameters":{"type":"object","properties":{}}}');
INSERT INTO "contents" VALUES('1d817911de0a89a0c47872da8bac5248e2fd374485ed493dab851f7c043ed7a2','{"template":"Be kind"}');
INSERT INTO "contents" VALUES('b5659cb690de67f0b7803ae6d5ce19215076a7ea9ff07f93781cf57f95267858','{"tools":[{"name":"lookup","description":"Finds an order","parameters":{"type":"object","properties":{}}}],"template":"Be kind {{ q }}"}');
INSERT INTO "contents" VALUES('4700a2206abfdd5eb1a43affaa58485fee53255e4b25216ce01503dbcd4c3a4d','{"prompt":"support","gate":{"threshold":0.1,"repeats":1,"policy":"beat","max_cost":null,"max_p95_latency_ms":null},"prices":{},"judge":{"model":"openai:gpt-4o","params":{},"thinking":null,"instructions":"","votes":3,"structured":false,"embedding":null},"monitor":{"auto_rollback":false,"max_latency_ratio":1.5,"max_cost_ratio":2.0,"assertions":null,"judge_sample":0.05,"judge_budget":null},"cases":[{"id":"c0","vars":{"q":"c0"},"assertions":[{"type":"starts-with","value":"right"},{"type":"llm-rubric","value":"It is polite"}],"threshold":null,"required":false,"tags":[],"description":null,"metadata":{},"options":{}},{"id":"c1","vars":{"q":"c1"},"assertions":[{"type":"starts-with","value":"right"},{"type":"llm-rubric","value":"It is polite"}],"threshold":null,"required":false,"tags":[],"description":null,"metadata":{},"options":{}}],"code":{}}');
INSERT INTO "contents" VALUES('1a27a077a65402bb830bafcb81bc9edc1dfa18c12880925aa70abb64100c3c93','{"model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail c0"},{"role":"user","content":"{{ q }}"}]}');
INSERT INTO "contents" VALUES('b9780b76d0a857911b610ac95e12b731742067725f7d9982864023caa3f2b712','{"model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail "},{"role":"user","content":"{{ q }}"}]}');
INSERT INTO "contents" VALUES('b9b451da221387d2ace0b71cdc6305c1d227091109c31d84c43972b9c0196362','{"model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail c1"},{"role":"user","content":"{{ q }}"}]}');
INSERT INTO "contents" VALUES('4fda1c64c1ab9948a2f22f314ee368413c1db47316a2dce1ccb62aa88a49ba1b','{"model":"echo","template":"{{ q }}"}');
CREATE TABLE deliveries (
	id INTEGER NOT NULL, 
	webhook_id INTEGER NOT NULL, 
	announcement_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	outcome TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(webhook_id) REFERENCES webhooks (id), 
	FOREIGN KEY(announcement_id) REFERENCES announcements (id)
);
INSERT INTO "deliveries" VALUES(1,1,1,1,'delivered','HTTP 200','2027-01-07 08:52:46.497903');
CREATE TABLE early_ratings (
	"key" TEXT NOT NULL, 
	scores JSON NOT NULL, 
	expires DATETIME NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "early_ratings" VALUES('x','{"q":1.0}','2027-01-14 08:52:46.459359');
CREATE TABLE gate_requests (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	terms JSON NOT NULL, 
	options JSON NOT NULL, 
	role TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, tryout JSON, 
	PRIMARY KEY (id)
);
INSERT INTO "gate_requests" VALUES(1,'support',0,'{"timeout":120,"repeats":1,"cases":["c0"],"label":null,"label_event":null,"approval":null,"accept":[],"reason":"","judges":[],"watched":null,"commit":null,"suite_file":null,"precedent":null,"fingerprint":null,"canary":null}','{"concurrency":8,"timeout":120,"max_calls":null,"stream":false}','admin','tests','2027-01-07 08:52:46.440527','{"draft":{"kind":"prompt","name":"support","version":4,"digest":"4fda1c64c1ab9948a2f22f314ee368413c1db47316a2dce1ccb62aa88a49ba1b","body":{"model":"echo","template":"{{ q }}"},"details":{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{},"fragments":{},"source":null,"edited_from":2}},"live":2,"suite":1,"values":null}');
CREATE TABLE grades (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	passed BOOLEAN, 
	raised BOOLEAN NOT NULL, 
	score DOUBLE, 
	checks JSON NOT NULL, metrics JSON, output JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id, attempt) REFERENCES attempts (run_id, number)
);
INSERT INTO "grades" VALUES(1,1,1,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(2,1,2,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(3,2,1,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(4,2,2,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(5,2,3,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(6,2,4,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(7,2,5,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(8,2,6,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(9,2,7,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(10,2,8,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(11,2,9,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(12,2,10,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(13,2,11,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(14,2,12,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(15,2,13,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(16,2,14,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(17,2,15,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(18,2,16,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(19,2,17,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(20,2,18,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(21,2,19,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(22,2,20,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(23,2,21,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(24,2,22,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(25,2,23,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(26,2,24,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(27,2,25,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(28,2,26,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(29,2,27,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(30,2,28,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(31,2,29,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(32,2,30,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(33,2,31,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(34,2,32,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(35,2,33,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(36,2,34,'code',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(37,2,35,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(38,2,36,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(39,3,1,'code-only',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(40,3,1,'judge:368e2717593b38ca',0,0,0.5,'[{"assertion":"starts-with","passed":false,"score":0.0,"reason":"expected the output to start with \"right\", got \"wrong and kind\"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1.0,"reason":"it is polite","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(41,3,2,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(42,3,2,'judge:368e2717593b38ca',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1.0,"reason":"it is polite","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(43,3,3,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(44,3,3,'judge:368e2717593b38ca',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1.0,"reason":"it is polite","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(45,3,4,'code-only',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1,"reason":"not judged","raised":false,"metrics":null,"members":null}]',NULL,NULL);
INSERT INTO "grades" VALUES(46,3,4,'judge:368e2717593b38ca',1,0,1.0,'[{"assertion":"starts-with","passed":true,"score":1.0,"reason":"","raised":false,"metrics":null,"members":null},{"assertion":"llm-rubric","passed":true,"score":1.0,"reason":"it is polite","raised":false,"metrics":null,"members":null}]',NULL,NULL);
CREATE TABLE judge_calls (
	"key" TEXT NOT NULL, 
	run_id INTEGER, 
	question TEXT NOT NULL, 
	vote INTEGER NOT NULL, 
	model TEXT NOT NULL, 
	endpoint TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	verdict JSON, 
	reply JSON, 
	latency_ms DOUBLE NOT NULL, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	cost DOUBLE, 
	at DATETIME NOT NULL, origin TEXT, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-0',3,'f738e7312f6a7dbffe5a884ada29a52b699cb12e0c8a4876f03b61969d95ec42',0,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',4.861,100,10,0.00035,'2027-01-07 08:52:46.271505','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-1',3,'f738e7312f6a7dbffe5a884ada29a52b699cb12e0c8a4876f03b61969d95ec42',1,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',4.689,100,10,0.00035,'2027-01-07 08:52:46.271608','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-2',3,'f738e7312f6a7dbffe5a884ada29a52b699cb12e0c8a4876f03b61969d95ec42',2,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',7.001,100,10,0.00035,'2027-01-07 08:52:46.274107','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-3',3,'faea01cd69997288cd87f10034ea7e9fcfab1ce98bd52e73043735b1cef3e937',0,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',2.509,100,10,0.00035,'2027-01-07 08:52:46.274193','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-4',3,'faea01cd69997288cd87f10034ea7e9fcfab1ce98bd52e73043735b1cef3e937',1,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',2.229,100,10,0.00035,'2027-01-07 08:52:46.274263','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-5',3,'0f32c5844fbf0b12f7b311788cd46ea42bc4114799bbb8fbf02403d724611bf6',0,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',6.834,100,10,0.00035,'2027-01-07 08:52:46.274326','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-6',3,'0f32c5844fbf0b12f7b311788cd46ea42bc4114799bbb8fbf02403d724611bf6',1,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',6.914,100,10,0.00035,'2027-01-07 08:52:46.274584','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-7',3,'0f32c5844fbf0b12f7b311788cd46ea42bc4114799bbb8fbf02403d724611bf6',2,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',7.995,100,10,0.00035,'2027-01-07 08:52:46.275861','local');
INSERT INTO "judge_calls" VALUES('acda528072d54a43a57b-8',3,'faea01cd69997288cd87f10034ea7e9fcfab1ce98bd52e73043735b1cef3e937',2,'openai:gpt-4o','http://127.0.0.1:35503/v1','answered','{"pass":true,"score":1.0,"reason":"it is polite"}','"{\"reason\": \"it is polite\", \"pass\": true}"',3.305,100,10,0.00035,'2027-01-07 08:52:46.276166','local');
CREATE TABLE label_events (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	action TEXT NOT NULL, 
	from_version INTEGER, 
	to_version INTEGER, 
	reason TEXT NOT NULL, 
	accepted JSON NOT NULL, 
	run_id INTEGER, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, canary_version INTEGER, canary_percent DOUBLE, 
	PRIMARY KEY (id), 
	UNIQUE (name, label, position), 
	CONSTRAINT promotion_has_a_verdict CHECK (action <> 'promote' OR run_id IS NOT NULL), 
	FOREIGN KEY(run_id) REFERENCES verdicts (run_id)
);
INSERT INTO "label_events" VALUES(1,'support','production',1,'promote',NULL,1,'No labels yet','["code"]',1,'tests','2027-01-07 08:52:46.045065',NULL,NULL);
INSERT INTO "label_events" VALUES(2,'support','production',2,'canary',1,1,'No labels yet','["code"]',2,'tests','2027-01-07 08:52:46.182047',2,10.0);
INSERT INTO "label_events" VALUES(3,'support','production',3,'promote',1,2,'No labels yet','["code"]',2,'tests','2027-01-07 08:52:46.211906',NULL,NULL);
CREATE TABLE observation_contents (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	expires DATETIME NOT NULL, 
	content JSON NOT NULL, 
	findings JSON, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY("key") REFERENCES observations ("key") ON DELETE CASCADE
);
INSERT INTO "observation_contents" VALUES('kept','support','2037-01-04 08:52:46.459359','{"inputs":{"q":"c0"},"output":"text"}',NULL);
CREATE TABLE observations (
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	label TEXT, 
	model TEXT, 
	finish_reason TEXT, 
	error TEXT, 
	trace_id TEXT, 
	latency_ms DOUBLE, 
	first_token_ms DOUBLE, 
	cost DOUBLE, 
	lowest DOUBLE, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	tags JSON, 
	scores JSON, 
	keyed BOOLEAN, 
	PRIMARY KEY ("key")
);
INSERT INTO "observations" VALUES('call-0','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-1','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-2','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-3','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-4','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-5','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-6','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-7','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-8','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-9','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-10','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-11','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-12','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-13','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-14','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-15','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-16','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-17','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-18','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-19','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-20','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-21','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-22','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-23','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-24','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-25','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-26','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-27','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-28','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-29','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-30','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-31','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-32','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-33','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-34','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-35','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-36','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-37','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-38','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-39','support',1,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,1.5,NULL,NULL,1.0,NULL,NULL,'["a"]','{"quality":1.0}',NULL);
INSERT INTO "observations" VALUES('call-40','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-41','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-42','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-43','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-44','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-45','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-46','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-47','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-48','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-49','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-50','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-51','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-52','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-53','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-54','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-55','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-56','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-57','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-58','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-59','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-60','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-61','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-62','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-63','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-64','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-65','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-66','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-67','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-68','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('call-69','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'{"quality":0.0}',NULL);
INSERT INTO "observations" VALUES('kept','support',2,'2027-01-07 08:52:46.459359',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE online_checks (
	name TEXT NOT NULL, 
	day TEXT NOT NULL, 
	state JSON NOT NULL, 
	PRIMARY KEY (name, day)
);
INSERT INTO "online_checks" VALUES('support','2027-01-07','{"waiting":0,"judged":0,"spent":0,"budget":null,"format_problem":"a problem","judge_problem":null}');
CREATE TABLE output_labels (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	example JSON NOT NULL, 
	passed BOOLEAN, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "output_labels" VALUES(1,'support','{"case":"c0","vars":{"q":"c0"},"output":"kind","details":{},"stratum":null,"draw":null}',1,'tests','2027-01-07 08:52:46.325626');
INSERT INTO "output_labels" VALUES(2,'support','{"case":"c1","vars":{"q":"c1"},"output":"rude","details":{},"stratum":null,"draw":null}',0,'tests','2027-01-07 08:52:46.325626');
CREATE TABLE promptward_schema (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT promptward_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "promptward_schema" VALUES('0007');
CREATE TABLE protected_labels (
	label TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (label)
);
INSERT INTO "protected_labels" VALUES('eu','tests','2027-01-07 08:52:46.344673');
CREATE TABLE request_events (
	id INTEGER NOT NULL, 
	request_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	details JSON NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(request_id) REFERENCES gate_requests (id)
);
INSERT INTO "request_events" VALUES(1,1,'cancelled','{}','tests','2027-01-07 08:52:46.445480');
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	suite_digest TEXT NOT NULL, 
	suite_version INTEGER, 
	terms JSON NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(trial_id) REFERENCES trials (id), 
	FOREIGN KEY(suite_digest) REFERENCES contents (digest)
);
INSERT INTO "runs" VALUES(1,1,'4700a2206abfdd5eb1a43affaa58485fee53255e4b25216ce01503dbcd4c3a4d',1,'{"timeout":120,"repeats":1,"cases":null,"label":"production","label_event":null,"approval":1,"accept":["code"],"reason":"No labels yet","judges":[],"watched":null,"commit":null,"suite_file":null,"precedent":null,"fingerprint":null,"canary":null}','tests','2027-01-07 08:52:46.015210');
INSERT INTO "runs" VALUES(2,2,'4700a2206abfdd5eb1a43affaa58485fee53255e4b25216ce01503dbcd4c3a4d',1,'{"timeout":120,"repeats":1,"cases":null,"label":"production","label_event":1,"approval":1,"accept":["code"],"reason":"No labels yet","judges":[],"watched":null,"commit":null,"suite_file":null,"precedent":null,"fingerprint":null,"canary":10.0}','tests','2027-01-07 08:52:46.106349');
INSERT INTO "runs" VALUES(3,3,'4700a2206abfdd5eb1a43affaa58485fee53255e4b25216ce01503dbcd4c3a4d',1,'{"timeout":120,"repeats":1,"cases":null,"label":null,"label_event":null,"approval":null,"accept":[],"reason":"","judges":[{"model":"openai:gpt-4o","params":{},"thinking":null,"instructions":"","votes":3,"structured":false,"endpoint":"http://127.0.0.1:35503/v1"}],"watched":null,"commit":null,"suite_file":null,"precedent":null,"fingerprint":null,"canary":null}','tests','2027-01-07 08:52:46.246015');
CREATE TABLE sign_ins (
	hash TEXT NOT NULL, 
	token_hash TEXT NOT NULL, 
	is_a_link BOOLEAN NOT NULL, 
	expires DATETIME NOT NULL, 
	PRIMARY KEY (hash)
);
CREATE TABLE subjects (
	trial_id INTEGER NOT NULL, 
	side TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	version INTEGER, 
	model TEXT NOT NULL, 
	endpoint TEXT NOT NULL, 
	params JSON NOT NULL, 
	tools JSON NOT NULL, label TEXT, 
	PRIMARY KEY (trial_id, side), 
	FOREIGN KEY(trial_id) REFERENCES trials (id), 
	FOREIGN KEY(digest) REFERENCES contents (digest)
);
INSERT INTO "subjects" VALUES(1,'candidate',0,'1a27a077a65402bb830bafcb81bc9edc1dfa18c12880925aa70abb64100c3c93',1,'openai:gpt-4o-mini','http://127.0.0.1:35503/v1','{}','{}',NULL);
INSERT INTO "subjects" VALUES(2,'baseline',0,'1a27a077a65402bb830bafcb81bc9edc1dfa18c12880925aa70abb64100c3c93',1,'openai:gpt-4o-mini','http://127.0.0.1:35503/v1','{}','{}',NULL);
INSERT INTO "subjects" VALUES(2,'candidate',1,'b9780b76d0a857911b610ac95e12b731742067725f7d9982864023caa3f2b712',2,'openai:gpt-4o-mini','http://127.0.0.1:35503/v1','{}','{}',NULL);
INSERT INTO "subjects" VALUES(3,'1',0,'1a27a077a65402bb830bafcb81bc9edc1dfa18c12880925aa70abb64100c3c93',1,'openai:gpt-4o-mini','http://127.0.0.1:35503/v1','{}','{}',NULL);
INSERT INTO "subjects" VALUES(3,'2',1,'b9780b76d0a857911b610ac95e12b731742067725f7d9982864023caa3f2b712',2,'openai:gpt-4o-mini','http://127.0.0.1:35503/v1','{}','{}',NULL);
CREATE TABLE token_revocations (
	token_id INTEGER NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (token_id), 
	FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "token_revocations" VALUES(1,'tests','2027-01-07 08:52:46.431525');
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	expires DATETIME, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (hash)
);
INSERT INTO "tokens" VALUES(1,'web','app','72f3eb77b148aa53297c663540cb3c2b85468dae7e2651439f5c7352c7549884',NULL,'tests','2027-01-07 08:52:46.412580');
CREATE TABLE traffic (
	name TEXT NOT NULL, 
	day TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	tag TEXT NOT NULL, 
	figures JSON NOT NULL, 
	PRIMARY KEY (name, day, version, tag)
);
INSERT INTO "traffic" VALUES('support','2027-01-07',1,'','{"calls":40,"errors":0,"priced":0,"cost":0,"input_tokens":0,"output_tokens":0,"latency":[[186],[40]],"first_token":[[],[]],"scores":{"quality":[40,40.0]}}');
INSERT INTO "traffic" VALUES('support','2027-01-07',1,'a','{"calls":40,"errors":0,"priced":0,"cost":0,"input_tokens":0,"output_tokens":0,"latency":[[186],[40]],"first_token":[[],[]],"scores":{"quality":[40,40.0]}}');
INSERT INTO "traffic" VALUES('support','2027-01-07',2,'','{"calls":31,"errors":0,"priced":0,"cost":0,"input_tokens":0,"output_tokens":0,"latency":[[],[]],"first_token":[[],[]],"scores":{"quality":[30,0.0]}}');
CREATE TABLE trials (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "trials" VALUES(1,'promote','support','5fafb0ea7b6a37aa77dfaed8e1de8d96fc36640bca3b20904eb8d2285dbf0e1e','local','2027-01-07 08:52:46.015210');
INSERT INTO "trials" VALUES(2,'promote','support','233cda2025fd171bd97256768ed5fc64e848ae804d57e0f40e5775eff3bc1464','local','2027-01-07 08:52:46.106349');
INSERT INTO "trials" VALUES(3,'eval','support','d54ce65e8c39524bcbf3d9e6d688892d8b426f8f908b1a626d6f52708f9485d9','local','2027-01-07 08:52:46.246015');
CREATE TABLE verdicts (
	run_id INTEGER NOT NULL, 
	outcome TEXT NOT NULL, 
	report JSON NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "verdicts" VALUES(1,'passed','{"verdict":{"outcome":"passed","ground":"first_version","objections":[],"accepted":["code"],"runs":1,"rates":{"candidate":0.5,"baseline":null},"counted_rates":{"candidate":0.5,"baseline":null},"change":null,"pre_existing":[],"broken":[],"fixed":[],"baseline_under_threshold":false,"resample":false,"attack_runs":0,"basis":"code","advice":null,"stored":null,"spared":[],"unanswered":[],"written_off":[]},"threshold":0.1,"failed":[{"case":"c0","candidate":{"passed":0,"graded":1},"baseline":null,"failure":{"assertion":"starts-with","reason":"expected the output to start with \"right\", got \"wrong and kind\""}}],"flaky":[],"pre_existing":[],"missing":[],"spending":{"candidate":{"cost":2.1e-05,"p95_latency_ms":4.844}},"effort":{"calls":2,"reused":0,"cost":4.2e-05,"stopped":null,"replayed":0,"judge_calls":0,"judge_cost":0},"candidates_tried":0,"judge":{"judge":"openai:gpt-4o","state":"uncalibrated","detail":"it has not been compared with people''s labels"},"advised":[],"unjudged":[],"risks":[]}','2027-01-07 08:52:46.045065');
INSERT INTO "verdicts" VALUES(2,'passed','{"verdict":{"outcome":"passed","ground":"case_fixed","objections":[],"accepted":["code"],"runs":4,"rates":{"candidate":1.0,"baseline":0.5},"counted_rates":{"candidate":1.0,"baseline":0.5},"change":{"diff":0.5,"lo":-0.002964473009,"hi":1.135252038562,"se":0.1889822365046136},"pre_existing":[],"broken":[],"fixed":["c0"],"baseline_under_threshold":false,"resample":false,"attack_runs":0,"basis":"code","advice":null,"stored":null,"spared":[],"unanswered":[],"written_off":[]},"threshold":0.1,"failed":[],"flaky":[],"pre_existing":[],"missing":[],"spending":{"baseline":{"cost":2.1e-05,"p95_latency_ms":3.524},"candidate":{"cost":2.1e-05,"p95_latency_ms":3.617}},"effort":{"calls":36,"reused":0,"cost":0.0007559999999999999,"stopped":null,"replayed":0,"judge_calls":0,"judge_cost":0},"candidates_tried":1,"judge":{"judge":"openai:gpt-4o","state":"uncalibrated","detail":"it has not been compared with people''s labels"},"advised":[],"unjudged":[],"risks":[]}','2027-01-07 08:52:46.182047');
INSERT INTO "verdicts" VALUES(3,'complete','{"outcome":"complete","threshold":0.1,"columns":[{"title":"v1","pass_rate":0.5,"missing":0,"spending":{"cost":2.1e-05,"p95_latency_ms":3.932},"metrics":{},"code_pass_rate":0.5,"version_used":true},{"title":"v2","pass_rate":1.0,"missing":0,"spending":{"cost":2.1e-05,"p95_latency_ms":5.572},"metrics":{},"code_pass_rate":1.0,"version_used":true}],"rows":[{"case":"c0","differs":true,"asserted":true,"cells":[{"passed":0,"graded":1,"missing":0,"failure":{"assertion":"starts-with","reason":"expected the output to start with \"right\", got \"wrong and kind\""},"code_passed":0},{"passed":1,"graded":1,"missing":0,"failure":null,"code_passed":1}],"about":null},{"case":"c1","differs":false,"asserted":true,"cells":[{"passed":1,"graded":1,"missing":0,"failure":null,"code_passed":1},{"passed":1,"graded":1,"missing":0,"failure":null,"code_passed":1}],"about":null}],"missing":[],"effort":{"calls":4,"reused":0,"cost":8.4e-05,"stopped":null,"replayed":0,"judge_calls":9,"judge_cost":0.00315},"judge":{"judge":"openai:gpt-4o","state":"uncalibrated","detail":"it has not been compared with people''s labels"},"risks":[]}','2027-01-07 08:52:46.282436');
CREATE TABLE versions (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	details JSON NOT NULL, 
	message TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (kind, name, number), 
	UNIQUE (kind, name, digest), 
	FOREIGN KEY(digest) REFERENCES contents (digest)
);
INSERT INTO "versions" VALUES(1,'tool','lookup',1,'be9cc5d778816474ef5b4ee83473f0b76c08db97a5a0b417ef22b6e6f16cfc56','{}','','tests','2027-01-07 08:52:45.767949');
INSERT INTO "versions" VALUES(2,'fragment','tone',1,'1d817911de0a89a0c47872da8bac5248e2fd374485ed493dab851f7c043ed7a2','{"fragments":{},"source":{"template":"Be kind"}}','','tests','2027-01-07 08:52:45.767949');
INSERT INTO "versions" VALUES(3,'prompt','team/grüße',1,'b5659cb690de67f0b7803ae6d5ce19215076a7ea9ff07f93781cf57f95267858','{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{"lookup":1},"fragments":{"tone":1},"source":{"name":"team/gr\u00fc\u00dfe","tools":["lookup"],"template":"{% include ''tone'' %} {{ q }}"}}','','tests','2027-01-07 08:52:45.767949');
INSERT INTO "versions" VALUES(4,'suite','support',1,'4700a2206abfdd5eb1a43affaa58485fee53255e4b25216ce01503dbcd4c3a4d','{}','','tests','2027-01-07 08:52:45.817622');
INSERT INTO "versions" VALUES(5,'prompt','support',1,'1a27a077a65402bb830bafcb81bc9edc1dfa18c12880925aa70abb64100c3c93','{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{},"fragments":{},"source":{"name":"support","model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail c0"},{"role":"user","content":"{{ q }}"}]}}','','tests','2027-01-07 08:52:45.841863');
INSERT INTO "versions" VALUES(6,'prompt','support',2,'b9780b76d0a857911b610ac95e12b731742067725f7d9982864023caa3f2b712','{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{},"fragments":{},"source":{"name":"support","model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail "},{"role":"user","content":"{{ q }}"}]}}','','tests','2027-01-07 08:52:46.076584');
INSERT INTO "versions" VALUES(7,'prompt','support',3,'b9b451da221387d2ace0b71cdc6305c1d227091109c31d84c43972b9c0196362','{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{},"fragments":{},"source":{"name":"support","model":"openai:gpt-4o-mini","messages":[{"role":"system","content":"fail c1"},{"role":"user","content":"{{ q }}"}]}}','','tests','2027-01-07 08:52:46.364269');
INSERT INTO "versions" VALUES(8,'prompt','support',4,'4fda1c64c1ab9948a2f22f314ee368413c1db47316a2dce1ccb62aa88a49ba1b','{"variables":["q"],"optional_variables":[],"list_variables":[],"tools":{},"fragments":{},"source":{"model":"echo","template":"{{ q }}"},"edited_from":2}','From the editor','tests','2027-01-07 08:52:46.436812');
CREATE TABLE watches (
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	state JSON NOT NULL, 
	PRIMARY KEY (name, label, version)
);
INSERT INTO "watches" VALUES('support','production',1,'{"turn":0,"series":{"errors:":{"signal":"errors:","healthy":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"own":null,"sums":{"previous":{"total":0,"since":0,"count":0,"values":[],"alerting":false},"own":{"total":0,"since":0,"count":0,"values":[],"alerting":false}},"dismissed":false,"since_own":0},"latency:":{"signal":"latency:","healthy":[1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5,1.5],"own":null,"sums":{"previous":{"total":0,"since":0,"count":0,"values":[],"alerting":false},"own":{"total":0,"since":0,"count":0,"values":[],"alerting":false}},"dismissed":false,"since_own":0},"quality":{"signal":"quality","healthy":[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0],"own":null,"sums":{"previous":{"total":0,"since":0,"count":0,"values":[],"alerting":false},"own":{"total":0,"since":0,"count":0,"values":[],"alerting":false}},"dismissed":false,"since_own":0}},"pairings":{}}');
INSERT INTO "watches" VALUES('support','production',2,'{"turn":3,"series":{"errors:":{"signal":"errors:","healthy":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0],"own":{"signal":"errors:","ratio":1,"count":30,"level":0.0,"mean":1.0},"sums":{"previous":{"total":0,"since":0,"count":0,"values":[],"alerting":false},"own":{"total":0,"since":0,"count":0,"values":[],"alerting":false}},"dismissed":false,"since_own":1},"quality":{"signal":"quality","healthy":[],"own":null,"sums":{"previous":{"total":0,"since":0,"count":0,"values":[],"alerting":false},"own":{"total":0,"since":0,"count":0,"values":[],"alerting":false}},"dismissed":true,"since_own":0}},"pairings":{}}');
CREATE TABLE webhook_queues (
	webhook_id INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	due DATETIME, 
	worker TEXT, 
	PRIMARY KEY (webhook_id), 
	FOREIGN KEY(webhook_id) REFERENCES webhooks (id)
);
CREATE TABLE webhook_removals (
	webhook_id INTEGER NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (webhook_id), 
	FOREIGN KEY(webhook_id) REFERENCES webhooks (id)
);
INSERT INTO "webhook_removals" VALUES(1,'tests','2027-01-07 08:52:46.519508');
CREATE TABLE webhooks (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	url TEXT, 
	events JSON NOT NULL, 
	actor TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "webhooks" VALUES(1,'old',NULL,'[]','tests','2027-01-07 08:52:45.710082');
CREATE TABLE workers (
	name TEXT NOT NULL, 
	beats INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TRIGGER contents_no_update BEFORE update ON contents BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER contents_no_delete BEFORE delete ON contents BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER contents_no_replace BEFORE INSERT ON contents WHEN EXISTS (SELECT 1 FROM contents WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM contents WHERE "digest" = NEW."digest") BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER versions_no_update BEFORE update ON versions BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER versions_no_delete BEFORE delete ON versions BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER versions_no_replace BEFORE INSERT ON versions WHEN EXISTS (SELECT 1 FROM versions WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM versions WHERE "kind" = NEW."kind" AND "name" = NEW."name" AND "number" = NEW."number") OR EXISTS (SELECT 1 FROM versions WHERE "kind" = NEW."kind" AND "name" = NEW."name" AND "digest" = NEW."digest") BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX archive_events_by_version ON archive_events (version_id, id);
CREATE TRIGGER archive_events_no_update BEFORE update ON archive_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER archive_events_no_delete BEFORE delete ON archive_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER archive_events_no_replace BEFORE INSERT ON archive_events WHEN EXISTS (SELECT 1 FROM archive_events WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX approvals_by_name ON approvals (name, id);
CREATE TRIGGER approvals_no_update BEFORE update ON approvals BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER approvals_no_delete BEFORE delete ON approvals BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER approvals_no_replace BEFORE INSERT ON approvals WHEN EXISTS (SELECT 1 FROM approvals WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX trials_by_fingerprint ON trials (name, fingerprint);
CREATE TRIGGER trials_no_update BEFORE update ON trials BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER trials_no_delete BEFORE delete ON trials BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER trials_no_replace BEFORE INSERT ON trials WHEN EXISTS (SELECT 1 FROM trials WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER subjects_no_update BEFORE update ON subjects BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER subjects_no_delete BEFORE delete ON subjects BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER subjects_no_replace BEFORE INSERT ON subjects WHEN EXISTS (SELECT 1 FROM subjects WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM subjects WHERE "trial_id" = NEW."trial_id" AND "side" = NEW."side") BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX runs_by_trial ON runs (trial_id);
CREATE TRIGGER runs_no_update BEFORE update ON runs BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER runs_no_delete BEFORE delete ON runs BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER runs_no_replace BEFORE INSERT ON runs WHEN EXISTS (SELECT 1 FROM runs WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER verdicts_no_update BEFORE update ON verdicts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER verdicts_no_delete BEFORE delete ON verdicts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER verdicts_no_replace BEFORE INSERT ON verdicts WHEN EXISTS (SELECT 1 FROM verdicts WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE UNIQUE INDEX one_reply_per_slot ON attempts (trial_id, side, case_id, phase, repeat) WHERE outcome IN ('answered', 'rejected');
CREATE TRIGGER attempts_no_update BEFORE update ON attempts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER attempts_no_delete BEFORE delete ON attempts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER attempts_no_replace BEFORE INSERT ON attempts WHEN EXISTS (SELECT 1 FROM attempts WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM attempts WHERE "run_id" = NEW."run_id" AND "number" = NEW."number") OR EXISTS (SELECT 1 FROM attempts WHERE "trial_id" = NEW."trial_id" AND "side" = NEW."side" AND "case_id" = NEW."case_id" AND "phase" = NEW."phase" AND "repeat" = NEW."repeat" AND outcome IN ('answered', 'rejected') AND NEW.outcome IN ('answered', 'rejected')) BEGIN SELECT RAISE(IGNORE); END;
CREATE UNIQUE INDEX one_grade_per_reply ON grades (run_id, attempt, source) WHERE passed IS NOT NULL;
CREATE INDEX broken_gradings ON grades (run_id, attempt) WHERE passed IS NULL;
CREATE TRIGGER grades_no_update BEFORE update ON grades BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER grades_no_delete BEFORE delete ON grades BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER grades_no_replace BEFORE INSERT ON grades WHEN EXISTS (SELECT 1 FROM grades WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM grades WHERE "run_id" = NEW."run_id" AND "attempt" = NEW."attempt" AND "source" = NEW."source" AND passed IS NOT NULL) BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER protected_labels_no_update BEFORE update ON protected_labels BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER protected_labels_no_delete BEFORE delete ON protected_labels BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER protected_labels_no_replace BEFORE INSERT ON protected_labels WHEN EXISTS (SELECT 1 FROM protected_labels WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM protected_labels WHERE "label" = NEW."label") BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER label_events_no_update BEFORE update ON label_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER label_events_no_delete BEFORE delete ON label_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER label_events_no_replace BEFORE INSERT ON label_events WHEN EXISTS (SELECT 1 FROM label_events WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM label_events WHERE "name" = NEW."name" AND "label" = NEW."label" AND "position" = NEW."position") BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX replies_by_request ON attempts (request_key) WHERE request_key IS NOT NULL;
CREATE INDEX votes_by_question ON judge_calls (question);
CREATE INDEX judge_calls_by_run ON judge_calls (run_id);
CREATE TRIGGER judge_calls_no_update BEFORE update ON judge_calls BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER judge_calls_no_delete BEFORE delete ON judge_calls BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER judge_calls_no_replace BEFORE INSERT ON judge_calls WHEN EXISTS (SELECT 1 FROM judge_calls WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM judge_calls WHERE "key" = NEW."key") BEGIN SELECT RAISE(IGNORE); END;
CREATE INDEX output_labels_by_name ON output_labels (name);
CREATE TRIGGER output_labels_no_update BEFORE update ON output_labels BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER output_labels_no_delete BEFORE delete ON output_labels BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER output_labels_no_replace BEFORE INSERT ON output_labels WHEN EXISTS (SELECT 1 FROM output_labels WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER tokens_no_update BEFORE update ON tokens BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER tokens_no_delete BEFORE delete ON tokens BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER tokens_no_replace BEFORE INSERT ON tokens WHEN EXISTS (SELECT 1 FROM tokens WHERE rowid = NEW.rowid) OR EXISTS (SELECT 1 FROM tokens WHERE "hash" = NEW."hash") BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER token_revocations_no_update BEFORE update ON token_revocations BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER token_revocations_no_delete BEFORE delete ON token_revocations BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER token_revocations_no_replace BEFORE INSERT ON token_revocations WHEN EXISTS (SELECT 1 FROM token_revocations WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER gate_requests_no_update BEFORE update ON gate_requests BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER gate_requests_no_delete BEFORE delete ON gate_requests BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER gate_requests_no_replace BEFORE INSERT ON gate_requests WHEN EXISTS (SELECT 1 FROM gate_requests WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX request_events_by_request ON request_events (request_id, kind);
CREATE TRIGGER request_events_no_update BEFORE update ON request_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER request_events_no_delete BEFORE delete ON request_events BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER request_events_no_replace BEFORE INSERT ON request_events WHEN EXISTS (SELECT 1 FROM request_events WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, id);
CREATE TRIGGER webhooks_no_update BEFORE update ON webhooks BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER webhooks_no_delete BEFORE delete ON webhooks BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER webhooks_no_replace BEFORE INSERT ON webhooks WHEN EXISTS (SELECT 1 FROM webhooks WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER webhook_removals_no_update BEFORE update ON webhook_removals BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER webhook_removals_no_delete BEFORE delete ON webhook_removals BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER webhook_removals_no_replace BEFORE INSERT ON webhook_removals WHEN EXISTS (SELECT 1 FROM webhook_removals WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER announcements_no_update BEFORE update ON announcements BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER announcements_no_delete BEFORE delete ON announcements BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER announcements_no_replace BEFORE INSERT ON announcements WHEN EXISTS (SELECT 1 FROM announcements WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER deliveries_no_update BEFORE update ON deliveries BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER deliveries_no_delete BEFORE delete ON deliveries BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER deliveries_no_replace BEFORE INSERT ON deliveries WHEN EXISTS (SELECT 1 FROM deliveries WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER label_events_announced AFTER INSERT ON label_events FOR EACH ROW BEGIN INSERT INTO announcements (kind, subject_id, at) SELECT 'label.moved', NEW.id, NEW.at WHERE EXISTS (SELECT 1 FROM webhook_queues); END;
CREATE TRIGGER verdicts_announced AFTER INSERT ON verdicts FOR EACH ROW BEGIN INSERT INTO announcements (kind, subject_id, at) SELECT 'promotion.decided', NEW.run_id, NEW.at WHERE EXISTS (SELECT 1 FROM webhook_queues) AND EXISTS (SELECT 1 FROM runs JOIN trials ON trials.id = runs.trial_id WHERE runs.id = NEW.run_id AND trials.kind = 'promote'); END;
CREATE INDEX observations_by_time ON observations (name, at);
CREATE INDEX poor_observations ON observations (name, at) WHERE lowest < 1 OR error IS NOT NULL;
CREATE INDEX contents_by_expiry ON observation_contents (expires);
CREATE INDEX unchecked_contents ON observation_contents (name, expires) WHERE findings IS NULL;
CREATE INDEX early_ratings_by_expiry ON early_ratings (expires);
CREATE INDEX alerts_by_name ON alerts (name, id);
CREATE TRIGGER alerts_no_update BEFORE update ON alerts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alerts_no_delete BEFORE delete ON alerts BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alerts_no_replace BEFORE INSERT ON alerts WHEN EXISTS (SELECT 1 FROM alerts WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alerts_announced AFTER INSERT ON alerts FOR EACH ROW BEGIN INSERT INTO announcements (kind, subject_id, at) SELECT 'alert.opened', NEW.id, NEW.at WHERE EXISTS (SELECT 1 FROM webhook_queues); END;
CREATE TRIGGER alert_closings_no_update BEFORE update ON alert_closings BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alert_closings_no_delete BEFORE delete ON alert_closings BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alert_closings_no_replace BEFORE INSERT ON alert_closings WHEN EXISTS (SELECT 1 FROM alert_closings WHERE rowid = NEW.rowid) BEGIN SELECT RAISE(ABORT, 'promptward tables are append-only'); END;
CREATE TRIGGER alert_closings_announced AFTER INSERT ON alert_closings FOR EACH ROW BEGIN INSERT INTO announcements (kind, subject_id, at) SELECT 'alert.closed', NEW.alert_id, NEW.at WHERE EXISTS (SELECT 1 FROM webhook_queues); END;
COMMIT;
