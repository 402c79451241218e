BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE analyses (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	identity TEXT, 
	status TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	seconds DOUBLE NOT NULL, 
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	series JSON NOT NULL, 
	record TEXT, 
	CONSTRAINT pk_analyses PRIMARY KEY (id), 
	CONSTRAINT fk_analyses_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "analyses" VALUES(1,1,'2027-01-02 13:14:22.769384','32b09a9975720290f12938be08de00a4f3551c8f28ef6285ff78fede7470986b','analysed','',1.05101670660000081627e+01,'PHANTOM','CLINIC','{"1dedc69d8db1ac4878c3fb8f": 48, "e15b503ef76c0472c899f6ac": 48, "5ce0b210c5248c6c7e3d8d82": 48}','studies/877371b88a11593130741c4a/records/10/record.npz');
INSERT INTO "analyses" VALUES(2,2,'2027-01-02 13:14:36.799360','33a90e8423d8d110d658e390f881bffbf1bbc936d8501830f8f8fb7f2e8c4e7f','analysed','',8.74081996400002481095e+00,'PHANTOM','CLINIC','{"87b812f2bdf2b896fb4e8a84": 48, "396991efeda3f5c53afe47fa": 48, "0e7d703efebc8215bf273764": 48}','studies/6375a22b2a1582123295ffc0/records/6/record.npz');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('e0535499-0fc8-4c39-895f-e14d765899ef','1',1798895647000,1798895647000,'liver-node');
CREATE TABLE arrivals (
	study_id INTEGER NOT NULL, 
	peer TEXT NOT NULL, 
	called_ae_title TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_arrivals PRIMARY KEY (study_id, peer, called_ae_title), 
	CONSTRAINT fk_arrivals_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "arrivals" VALUES(1,'pacs','LIVER_AI','2027-01-02 13:14:06.562439');
INSERT INTO "arrivals" VALUES(2,'pacs','LIVER_AI','2027-01-02 13:14:23.396197');
INSERT INTO "arrivals" VALUES(3,'pacs','LIVER_AI','2027-01-02 13:14:37.001236');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	study_id INTEGER, 
	detail TEXT NOT NULL, 
	CONSTRAINT pk_audit PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-02 13:14:04.811161','administrator','changed facts',NULL,'patient PHANTOM CLINIC: alt_u_per_l, ast_u_per_l, cirrhosis, hepatitis_b, platelets_1e9_per_l');
INSERT INTO "audit" VALUES(2,'2027-01-02 13:14:06.573108','pacs','sent',1,'to LIVER_AI');
INSERT INTO "audit" VALUES(3,'2027-01-02 13:14:23.313141','node','delivered',1,'to pacs');
INSERT INTO "audit" VALUES(4,'2027-01-02 13:14:23.398291','pacs','sent',2,'to LIVER_AI');
INSERT INTO "audit" VALUES(5,'2027-01-02 13:14:37.004364','pacs','sent',3,'to LIVER_AI');
INSERT INTO "audit" VALUES(6,'2027-01-02 13:14:41.932166','administrator','saw',3,'');
INSERT INTO "audit" VALUES(7,'2027-01-02 13:14:41.945574','administrator','saw',2,'');
INSERT INTO "audit" VALUES(8,'2027-01-02 13:14:41.956359','administrator','saw',1,'');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	result_id INTEGER NOT NULL, 
	peer TEXT NOT NULL, 
	state VARCHAR(16) NOT NULL, 
	attempts INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	due_at DATETIME, 
	delivered_at DATETIME, 
	CONSTRAINT fk_deliveries_result_id FOREIGN KEY(result_id) REFERENCES results (id) ON DELETE CASCADE
);
INSERT INTO "deliveries" VALUES(1,1,'pacs','delivered',1,'',NULL,'2027-01-02 13:14:23.310868');
INSERT INTO "deliveries" VALUES(2,2,'pacs','delivered',1,'',NULL,'2027-01-02 13:14:23.310885');
INSERT INTO "deliveries" VALUES(3,3,'pacs','delivered',1,'',NULL,'2027-01-02 13:14:23.310889');
INSERT INTO "deliveries" VALUES(4,4,'pacs','delivered',1,'',NULL,'2027-01-02 13:14:23.310893');
INSERT INTO "deliveries" VALUES(5,5,'pacs','delivered',1,'',NULL,'2027-01-02 13:14:23.310897');
INSERT INTO "deliveries" VALUES(6,6,'pacs','pending',1,'','2027-01-02 13:14:38.871191',NULL);
INSERT INTO "deliveries" VALUES(7,7,'pacs','pending',1,'','2027-01-02 13:14:38.871268',NULL);
INSERT INTO "deliveries" VALUES(8,8,'pacs','pending',1,'','2027-01-02 13:14:38.871344',NULL);
INSERT INTO "deliveries" VALUES(9,9,'pacs','pending',1,'','2027-01-02 13:14:38.871362',NULL);
INSERT INTO "deliveries" VALUES(10,10,'pacs','pending',1,'','2027-01-02 13:14:38.871375',NULL);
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
CREATE TABLE facts (
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	name TEXT NOT NULL, 
	taken TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	CONSTRAINT pk_facts PRIMARY KEY (patient_id, issuer, name, taken)
);
INSERT INTO "facts" VALUES('PHANTOM','CLINIC','hepatitis_b','',0.0);
INSERT INTO "facts" VALUES('PHANTOM','CLINIC','ast_u_per_l','2024-03-01',80.0);
INSERT INTO "facts" VALUES('PHANTOM','CLINIC','cirrhosis','',1.0);
INSERT INTO "facts" VALUES('PHANTOM','CLINIC','platelets_1e9_per_l','2024-03-01',100.0);
INSERT INTO "facts" VALUES('PHANTOM','CLINIC','alt_u_per_l','2024-03-01',64.0);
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
INSERT INTO "operation_outputs" VALUES('analyse-1-10',1,'Worker._examine','null',NULL,NULL,1798895652166,1798895662796,'portable_json','liver-node',1798895662000);
INSERT INTO "operation_outputs" VALUES('bd480506-2c63-49af-894b-89ff87c0922f',1,'send','null',NULL,NULL,1798895662834,1798895663320,'portable_json','liver-node',1798895663000);
INSERT INTO "operation_outputs" VALUES('analyse-2-6',1,'Worker._examine','null',NULL,NULL,1798895667994,1798895676832,'portable_json','liver-node',1798895676000);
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
INSERT INTO "queues" VALUES('AF5DD192DD9EE49899BD50E21FB6AE7A','analyses',NULL,1,NULL,NULL,1,0,0.25,1798895647000,1798895647596,'liver-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('7C3DFB3C840FE6584296ECB29F6FA478','deliveries',NULL,8,NULL,NULL,1,0,1.0,1798895647000,1798895647625,'liver-node',NULL,NULL,NULL,NULL);
CREATE TABLE results (
	id INTEGER NOT NULL, 
	analysis_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	path TEXT NOT NULL, 
	sop_class_uid TEXT NOT NULL, 
	sop_instance_uid TEXT NOT NULL, 
	series_instance_uid TEXT NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (id), 
	CONSTRAINT fk_results_analysis_id FOREIGN KEY(analysis_id) REFERENCES analyses (id) ON DELETE CASCADE
);
INSERT INTO "results" VALUES(1,1,'seg','studies/877371b88a11593130741c4a/results/10/ai_seg_01.dcm','1.2.840.10008.5.1.4.1.1.66.4','2.25.47248739616929620122901566940270441826','2.25.262021066261383120673580693695271473161');
INSERT INTO "results" VALUES(2,1,'measurements','studies/877371b88a11593130741c4a/results/10/ai_measurements_01.dcm','1.2.840.10008.5.1.4.1.1.88.33','2.25.155737727672676707151528444509218344504','2.25.201158581978275515889106232518203015842');
INSERT INTO "results" VALUES(3,1,'text','studies/877371b88a11593130741c4a/results/10/ai_text_01.dcm','1.2.840.10008.5.1.4.1.1.88.11','2.25.26153531919844778286068288985790770059','2.25.64841084756816623586644377314333601901');
INSERT INTO "results" VALUES(4,1,'key_images','studies/877371b88a11593130741c4a/results/10/ai_key_images_01.dcm','1.2.840.10008.5.1.4.1.1.7','2.25.137110315582695927071538873274721510578','2.25.222512734540010802072667061191634584705');
INSERT INTO "results" VALUES(5,1,'key_images','studies/877371b88a11593130741c4a/results/10/ai_key_images_02.dcm','1.2.840.10008.5.1.4.1.1.7','2.25.18699754802733284654081843935967165717','2.25.222512734540010802072667061191634584705');
INSERT INTO "results" VALUES(6,2,'seg','studies/6375a22b2a1582123295ffc0/results/6/ai_seg_01.dcm','1.2.840.10008.5.1.4.1.1.66.4','2.25.317429750176027917047852598615057448313','2.25.277943658941019540930692227045064331852');
INSERT INTO "results" VALUES(7,2,'measurements','studies/6375a22b2a1582123295ffc0/results/6/ai_measurements_01.dcm','1.2.840.10008.5.1.4.1.1.88.33','2.25.215093371533410323742479126381444988952','2.25.208529298340042437754852716500474893812');
INSERT INTO "results" VALUES(8,2,'text','studies/6375a22b2a1582123295ffc0/results/6/ai_text_01.dcm','1.2.840.10008.5.1.4.1.1.88.11','2.25.40459933999125074616074050351833342485','2.25.275655368638309326149333132847930379900');
INSERT INTO "results" VALUES(9,2,'key_images','studies/6375a22b2a1582123295ffc0/results/6/ai_key_images_01.dcm','1.2.840.10008.5.1.4.1.1.7','2.25.159188890692844829955666415669055063647','2.25.126331706680099755881823240876974130832');
INSERT INTO "results" VALUES(10,2,'key_images','studies/6375a22b2a1582123295ffc0/results/6/ai_key_images_02.dcm','1.2.840.10008.5.1.4.1.1.7','2.25.148169335401237110094493345454761253588','2.25.126331706680099755881823240876974130832');
CREATE TABLE steps (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	name TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	CONSTRAINT pk_steps PRIMARY KEY (id), 
	CONSTRAINT fk_steps_study_id FOREIGN KEY(study_id) REFERENCES studies (id) ON DELETE CASCADE
);
INSERT INTO "steps" VALUES(1,1,'2027-01-02 13:14:06.585941','receiving','from pacs as LIVER_AI');
INSERT INTO "steps" VALUES(2,1,'2027-01-02 13:14:12.233120','analysing','144 images in 3 series');
INSERT INTO "steps" VALUES(3,1,'2027-01-02 13:14:22.774704','analysed','5 objects in 10.5 s');
INSERT INTO "steps" VALUES(4,1,'2027-01-02 13:14:23.315523','delivered','5 of 5 objects to pacs');
INSERT INTO "steps" VALUES(5,2,'2027-01-02 13:14:23.398665','receiving','from pacs as LIVER_AI');
INSERT INTO "steps" VALUES(6,2,'2027-01-02 13:14:28.033720','analysing','144 images in 3 series');
INSERT INTO "steps" VALUES(7,2,'2027-01-02 13:14:36.802028','analysed','5 objects in 8.7 s');
INSERT INTO "steps" VALUES(8,3,'2027-01-02 13:14:37.005275','receiving','from pacs as LIVER_AI');
INSERT INTO "steps" VALUES(9,3,'2027-01-02 13:14:41.681591','analysing','144 images in 3 series');
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE studies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	patient_name TEXT NOT NULL, 
	accession TEXT NOT NULL, 
	description TEXT NOT NULL, 
	modality TEXT NOT NULL, 
	study_date DATE, 
	images INTEGER NOT NULL, 
	first_received_at DATETIME NOT NULL, 
	last_received_at DATETIME NOT NULL, 
	state VARCHAR(16) NOT NULL, 
	reason TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	due_at DATETIME, 
	may_wait BOOLEAN NOT NULL, 
	inputs TEXT, 
	settled_at DATETIME, 
	purged_at DATETIME, 
	CONSTRAINT uq_studies_uid UNIQUE (uid)
);
INSERT INTO "studies" VALUES(1,'2.25.78338458545386889020240314','PHANTOM','CLINIC','Müller^Phantom','DELIVERED','CT liver, simulated','CT','2024-03-14',144,'2027-01-02 13:14:06.540721','2027-01-02 13:14:08.782067','delivered','',11,NULL,1,'709727bdfebc5bb5d9263694','2027-01-02 13:14:23.312767',NULL);
INSERT INTO "studies" VALUES(2,'2.25.78338458545386889020240912','PHANTOM','CLINIC','Müller^Phantom','UNDELIVERED','CT liver, simulated','CT','2024-09-12',144,'2027-01-02 13:14:23.394325','2027-01-02 13:14:24.655329','delivering','',7,NULL,1,'c4cca1e8a6e98c493793ef6d',NULL,NULL);
INSERT INTO "studies" VALUES(3,'2.25.78338458545386889020250314','PHANTOM','CLINIC','Müller^Phantom','INTERRUPTED','CT liver, simulated','CT','2025-03-14',144,'2027-01-02 13:14:36.997381','2027-01-02 13:14:38.257419','analysing','',6,NULL,1,NULL,NULL,NULL);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('node-41fc1d2f','2027-01-02 13:14:37.790551');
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
INSERT INTO "workflow_input" VALUES('analyse-1-10','{"namedArgs":{},"positionalArgs":[1,10]}',1798895652000);
INSERT INTO "workflow_input" VALUES('bd480506-2c63-49af-894b-89ff87c0922f','{"namedArgs":{},"positionalArgs":["pacs"]}',1798895662000);
INSERT INTO "workflow_input" VALUES('analyse-2-6','{"namedArgs":{},"positionalArgs":[2,6]}',1798895667000);
INSERT INTO "workflow_input" VALUES('05782fa9-1264-4835-bf66-907d02f68462','{"namedArgs":{},"positionalArgs":["pacs"]}',1798895676000);
INSERT INTO "workflow_input" VALUES('analyse-3-6','{"namedArgs":{},"positionalArgs":[3,6]}',1798895681000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('analyse-1-10','null',NULL,1798895662000);
INSERT INTO "workflow_output" VALUES('bd480506-2c63-49af-894b-89ff87c0922f','null',NULL,1798895663000);
INSERT INTO "workflow_output" VALUES('analyse-2-6','null',NULL,1798895676000);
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
INSERT INTO "workflow_status" VALUES('analyse-1-10','SUCCESS','analyse',NULL,NULL,NULL,NULL,NULL,NULL,'node-41fc1d2f',1798895652000,1798895662000,'1','','Worker','worker',1,'analyses',NULL,NULL,NULL,1798895652000,NULL,1025,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895662000,'null',NULL,NULL,0,'liver-node','f178997d-0bbf-4fd5-9dd9-14ce012bad5e',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('bd480506-2c63-49af-894b-89ff87c0922f','SUCCESS','deliver',NULL,NULL,NULL,NULL,NULL,NULL,'node-41fc1d2f',1798895662000,1798895663000,'1','','Worker','worker',1,'deliveries',NULL,NULL,NULL,1798895662000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895663000,'null',NULL,NULL,0,'liver-node','a04af8cb-1b22-4c70-a8e2-8871b5a6c056',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('analyse-2-6','SUCCESS','analyse',NULL,NULL,NULL,NULL,NULL,NULL,'node-41fc1d2f',1798895667000,1798895676000,'1','','Worker','worker',1,'analyses',NULL,NULL,NULL,1798895667000,NULL,843,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798895676000,'null',NULL,NULL,0,'liver-node','e01ef812-b8b7-4889-b2b0-210c001138af',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('05782fa9-1264-4835-bf66-907d02f68462','PENDING','deliver',NULL,NULL,NULL,NULL,NULL,NULL,'node-41fc1d2f',1798895676000,1798895676000,'1','','Worker','worker',1,'deliveries',NULL,NULL,NULL,1798895676000,'1-pacs',0,NULL,NULL,'ee2b8f0d-ec08-4229-9432-8a8f6eee618c',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'liver-node','2b231fbf-64a1-4085-986a-41ef5c280341',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('analyse-3-6','PENDING','analyse',NULL,NULL,NULL,NULL,NULL,NULL,'node-41fc1d2f',1798895681000,1798895681000,'1','','Worker','worker',1,'analyses',NULL,NULL,NULL,1798895681000,NULL,660,NULL,NULL,'a2e36aa6-da7d-4a8b-aec4-30c23a201287',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'liver-node','bd0c5b40-d37a-4ced-8fc4-4c01b50e8897',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_audit_study_id ON audit (study_id);
CREATE INDEX ix_studies_accession ON studies (accession);
CREATE INDEX ix_studies_due_at ON studies (due_at);
CREATE INDEX ix_studies_patient_id ON studies (patient_id);
CREATE INDEX ix_studies_settled_at ON studies (settled_at);
CREATE INDEX ix_studies_state ON studies (state, id);
CREATE INDEX ix_analyses_study_id ON analyses (study_id);
CREATE INDEX ix_steps_study_id ON steps (study_id);
CREATE INDEX ix_results_analysis_id ON results (analysis_id);
CREATE INDEX ix_deliveries_due_at ON deliveries (due_at);
CREATE INDEX ix_deliveries_result_id ON deliveries (result_id);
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('studies',3);
INSERT INTO "sqlite_sequence" VALUES('deliveries',10);
COMMIT;
