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
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.analyses (
    id integer NOT NULL,
    study_id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    identity text,
    status text NOT NULL,
    reason text NOT NULL,
    seconds double precision NOT NULL,
    patient_id text NOT NULL,
    issuer text NOT NULL,
    series json NOT NULL,
    record text
);
CREATE SEQUENCE public.analyses_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.analyses_id_seq OWNED BY public.analyses.id;
CREATE TABLE public.arrivals (
    study_id integer NOT NULL,
    peer text NOT NULL,
    called_ae_title text NOT NULL,
    at timestamp without time zone NOT NULL
);
CREATE TABLE public.audit (
    id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    study_id integer,
    detail text NOT NULL
);
CREATE SEQUENCE public.audit_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;
CREATE TABLE public.deliveries (
    id integer NOT NULL,
    result_id integer NOT NULL,
    peer text NOT NULL,
    state character varying(16) NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    due_at timestamp without time zone,
    delivered_at timestamp without time zone
);
CREATE SEQUENCE public.deliveries_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deliveries_id_seq OWNED BY public.deliveries.id;
CREATE TABLE public.facts (
    patient_id text NOT NULL,
    issuer text NOT NULL,
    name text NOT NULL,
    taken text NOT NULL,
    value double precision NOT NULL
);
CREATE TABLE public.results (
    id integer NOT NULL,
    analysis_id integer NOT NULL,
    kind text NOT NULL,
    path text NOT NULL,
    sop_class_uid text NOT NULL,
    sop_instance_uid text NOT NULL,
    series_instance_uid text NOT NULL
);
CREATE SEQUENCE public.results_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.results_id_seq OWNED BY public.results.id;
CREATE TABLE public.steps (
    id integer NOT NULL,
    study_id integer NOT NULL,
    at timestamp without time zone NOT NULL,
    name text NOT NULL,
    detail text NOT NULL
);
CREATE SEQUENCE public.steps_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.steps_id_seq OWNED BY public.steps.id;
CREATE TABLE public.studies (
    id integer NOT NULL,
    uid text NOT NULL,
    patient_id text NOT NULL,
    issuer text NOT NULL,
    patient_name text NOT NULL,
    accession text NOT NULL,
    description text NOT NULL,
    modality text NOT NULL,
    study_date date,
    images integer NOT NULL,
    first_received_at timestamp without time zone NOT NULL,
    last_received_at timestamp without time zone NOT NULL,
    state character varying(16) NOT NULL,
    reason text NOT NULL,
    revision integer NOT NULL,
    due_at timestamp without time zone,
    may_wait boolean NOT NULL,
    inputs text,
    settled_at timestamp without time zone,
    purged_at timestamp without time zone
);
CREATE SEQUENCE public.studies_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.studies_id_seq OWNED BY public.studies.id;
CREATE TABLE public.workers (
    id text NOT NULL,
    seen_at timestamp without time zone NOT NULL
);
ALTER TABLE ONLY public.analyses ALTER COLUMN id SET DEFAULT nextval('public.analyses_id_seq'::regclass);
ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);
ALTER TABLE ONLY public.deliveries ALTER COLUMN id SET DEFAULT nextval('public.deliveries_id_seq'::regclass);
ALTER TABLE ONLY public.results ALTER COLUMN id SET DEFAULT nextval('public.results_id_seq'::regclass);
ALTER TABLE ONLY public.steps ALTER COLUMN id SET DEFAULT nextval('public.steps_id_seq'::regclass);
ALTER TABLE ONLY public.studies ALTER COLUMN id SET DEFAULT nextval('public.studies_id_seq'::regclass);
INSERT INTO dbos.application_versions VALUES ('65ef36d6-1922-4038-a6ad-64599ae8db4c', '1', 1798895686467, 1798895686467, 'liver-node');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.operation_outputs VALUES ('analyse-1-8', 1, 'Worker._examine', 'null', NULL, NULL, 1798895690105, 1798895696352, 'portable_json', 'liver-node', 1798895696359);
INSERT INTO dbos.operation_outputs VALUES ('ed74ea73-264d-4f3a-a2de-8558edbbaeef', 1, 'send', 'null', NULL, NULL, 1798895696391, 1798895696808, 'portable_json', 'liver-node', 1798895696809);
INSERT INTO dbos.operation_outputs VALUES ('analyse-2-6', 1, 'Worker._examine', 'null', NULL, NULL, 1798895701455, 1798895711344, 'portable_json', 'liver-node', 1798895711347);
INSERT INTO dbos.queues VALUES ('c8494844-5b5e-40c4-b13e-7b7d2e265f65', 'analyses', NULL, 1, NULL, NULL, true, false, 0.25, 1798895686518, 1798895686505, 'liver-node', NULL, NULL, NULL, NULL);
INSERT INTO dbos.queues VALUES ('296b5117-776e-4182-9183-ff4cf3e1f87f', 'deliveries', NULL, 8, NULL, NULL, true, false, 1, 1798895686554, 1798895686553, 'liver-node', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('analyse-1-8', '{"namedArgs":{},"positionalArgs":[1,8]}', 1798895690067);
INSERT INTO dbos.workflow_input VALUES ('ed74ea73-264d-4f3a-a2de-8558edbbaeef', '{"namedArgs":{},"positionalArgs":["pacs"]}', 1798895696361);
INSERT INTO dbos.workflow_input VALUES ('analyse-2-6', '{"namedArgs":{},"positionalArgs":[2,6]}', 1798895701425);
INSERT INTO dbos.workflow_input VALUES ('31507508-3f6f-4a7f-ac5c-686fb69775fb', '{"namedArgs":{},"positionalArgs":["pacs"]}', 1798895711356);
INSERT INTO dbos.workflow_input VALUES ('analyse-3-6', '{"namedArgs":{},"positionalArgs":[3,6]}', 1798895716553);
INSERT INTO dbos.workflow_output VALUES ('analyse-1-8', 'null', NULL, 1798895696374);
INSERT INTO dbos.workflow_output VALUES ('ed74ea73-264d-4f3a-a2de-8558edbbaeef', 'null', NULL, 1798895696813);
INSERT INTO dbos.workflow_output VALUES ('analyse-2-6', 'null', NULL, 1798895711350);
INSERT INTO dbos.workflow_status VALUES ('analyse-1-8', 'SUCCESS', 'analyse', NULL, NULL, NULL, NULL, NULL, NULL, 'node-81be9130', 1798895690061, 1798895696374, '1', '', 'Worker', 'worker', 1, 'analyses', NULL, NULL, NULL, 1798895690085, NULL, 1025, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895696374, 'null', NULL, NULL, false, 'liver-node', '86c3ad74-8348-4270-b498-4c296e143da7', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('ed74ea73-264d-4f3a-a2de-8558edbbaeef', 'SUCCESS', 'deliver', NULL, NULL, NULL, NULL, NULL, NULL, 'node-81be9130', 1798895696361, 1798895696813, '1', '', 'Worker', 'worker', 1, 'deliveries', NULL, NULL, NULL, 1798895696379, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895696813, 'null', NULL, NULL, false, 'liver-node', '9306648e-2296-4529-9bf3-8780126bfba1', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('analyse-2-6', 'SUCCESS', 'analyse', NULL, NULL, NULL, NULL, NULL, NULL, 'node-81be9130', 1798895701424, 1798895711350, '1', '', 'Worker', 'worker', 1, 'analyses', NULL, NULL, NULL, 1798895701440, NULL, 843, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798895711350, 'null', NULL, NULL, false, 'liver-node', 'dd3cfd2c-02b6-4f25-9d6b-8ad111b13308', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('31507508-3f6f-4a7f-ac5c-686fb69775fb', 'PENDING', 'deliver', NULL, NULL, NULL, NULL, NULL, NULL, 'node-81be9130', 1798895711353, 1798895711361, '1', '', 'Worker', 'worker', 1, 'deliveries', NULL, NULL, NULL, 1798895711361, '1-pacs', 0, NULL, NULL, 'db1d5663-f7b4-4ada-9912-7e423eb0a611', NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'liver-node', '26ce1dc8-183f-4f8e-9e47-a6bfc2d9e069', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('analyse-3-6', 'PENDING', 'analyse', NULL, NULL, NULL, NULL, NULL, NULL, 'node-81be9130', 1798895716552, 1798895716564, '1', '', 'Worker', 'worker', 1, 'analyses', NULL, NULL, NULL, 1798895716564, NULL, 660, NULL, NULL, 'c6228ea4-8ced-405a-8773-a27d671a38ef', NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'liver-node', '02ee675a-076f-4a4b-be54-16a03c62d9c8', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.analyses VALUES (1, 1, '2027-01-02 13:14:56.32585', '32b09a9975720290f12938be08de00a4f3551c8f28ef6285ff78fede7470986b', 'analysed', '', 6.139950355999986, 'PHANTOM', 'CLINIC', '{"1dedc69d8db1ac4878c3fb8f": 48, "e15b503ef76c0472c899f6ac": 48, "5ce0b210c5248c6c7e3d8d82": 48}', 'studies/877371b88a11593130741c4a/records/8/record.npz');
INSERT INTO public.analyses VALUES (2, 2, '2027-01-02 13:15:11.321842', '33a90e8423d8d110d658e390f881bffbf1bbc936d8501830f8f8fb7f2e8c4e7f', 'analysed', '', 9.804533852000077, 'PHANTOM', 'CLINIC', '{"87b812f2bdf2b896fb4e8a84": 48, "396991efeda3f5c53afe47fa": 48, "0e7d703efebc8215bf273764": 48}', 'studies/6375a22b2a1582123295ffc0/records/6/record.npz');
INSERT INTO public.arrivals VALUES (1, 'pacs', 'LIVER_AI', '2027-01-02 13:14:44.972696');
INSERT INTO public.arrivals VALUES (2, 'pacs', 'LIVER_AI', '2027-01-02 13:14:56.854956');
INSERT INTO public.arrivals VALUES (3, 'pacs', 'LIVER_AI', '2027-01-02 13:15:11.515181');
INSERT INTO public.audit VALUES (1, '2027-01-02 13:14:43.561784', 'administrator', 'changed facts', NULL, 'patient PHANTOM CLINIC: alt_u_per_l, ast_u_per_l, cirrhosis, hepatitis_b, platelets_1e9_per_l');
INSERT INTO public.audit VALUES (2, '2027-01-02 13:14:44.980433', 'pacs', 'sent', 1, 'to LIVER_AI');
INSERT INTO public.audit VALUES (3, '2027-01-02 13:14:56.801903', 'node', 'delivered', 1, 'to pacs');
INSERT INTO public.audit VALUES (4, '2027-01-02 13:14:56.857941', 'pacs', 'sent', 2, 'to LIVER_AI');
INSERT INTO public.audit VALUES (5, '2027-01-02 13:15:11.51787', 'pacs', 'sent', 3, 'to LIVER_AI');
INSERT INTO public.audit VALUES (6, '2027-01-02 13:15:17.00106', 'administrator', 'saw', 3, '');
INSERT INTO public.audit VALUES (7, '2027-01-02 13:15:17.009743', 'administrator', 'saw', 2, '');
INSERT INTO public.audit VALUES (8, '2027-01-02 13:15:17.021535', 'administrator', 'saw', 1, '');
INSERT INTO public.deliveries VALUES (1, 1, 'pacs', 'delivered', 1, '', NULL, '2027-01-02 13:14:56.798684');
INSERT INTO public.deliveries VALUES (2, 2, 'pacs', 'delivered', 1, '', NULL, '2027-01-02 13:14:56.798702');
INSERT INTO public.deliveries VALUES (3, 3, 'pacs', 'delivered', 1, '', NULL, '2027-01-02 13:14:56.798706');
INSERT INTO public.deliveries VALUES (4, 4, 'pacs', 'delivered', 1, '', NULL, '2027-01-02 13:14:56.79871');
INSERT INTO public.deliveries VALUES (5, 5, 'pacs', 'delivered', 1, '', NULL, '2027-01-02 13:14:56.798715');
INSERT INTO public.deliveries VALUES (6, 6, 'pacs', 'pending', 1, '', '2027-01-02 13:15:13.383138', NULL);
INSERT INTO public.deliveries VALUES (7, 7, 'pacs', 'pending', 1, '', '2027-01-02 13:15:13.383207', NULL);
INSERT INTO public.deliveries VALUES (8, 8, 'pacs', 'pending', 1, '', '2027-01-02 13:15:13.383226', NULL);
INSERT INTO public.deliveries VALUES (9, 9, 'pacs', 'pending', 1, '', '2027-01-02 13:15:13.38324', NULL);
INSERT INTO public.deliveries VALUES (10, 10, 'pacs', 'pending', 1, '', '2027-01-02 13:15:13.383253', NULL);
INSERT INTO public.facts VALUES ('PHANTOM', 'CLINIC', 'hepatitis_b', '', 0);
INSERT INTO public.facts VALUES ('PHANTOM', 'CLINIC', 'ast_u_per_l', '2024-03-01', 80);
INSERT INTO public.facts VALUES ('PHANTOM', 'CLINIC', 'cirrhosis', '', 1);
INSERT INTO public.facts VALUES ('PHANTOM', 'CLINIC', 'platelets_1e9_per_l', '2024-03-01', 100);
INSERT INTO public.facts VALUES ('PHANTOM', 'CLINIC', 'alt_u_per_l', '2024-03-01', 64);
INSERT INTO public.results VALUES (1, 1, 'seg', 'studies/877371b88a11593130741c4a/results/8/ai_seg_01.dcm', '1.2.840.10008.5.1.4.1.1.66.4', '2.25.47248739616929620122901566940270441826', '2.25.262021066261383120673580693695271473161');
INSERT INTO public.results VALUES (2, 1, 'measurements', 'studies/877371b88a11593130741c4a/results/8/ai_measurements_01.dcm', '1.2.840.10008.5.1.4.1.1.88.33', '2.25.155737727672676707151528444509218344504', '2.25.201158581978275515889106232518203015842');
INSERT INTO public.results VALUES (3, 1, 'text', 'studies/877371b88a11593130741c4a/results/8/ai_text_01.dcm', '1.2.840.10008.5.1.4.1.1.88.11', '2.25.26153531919844778286068288985790770059', '2.25.64841084756816623586644377314333601901');
INSERT INTO public.results VALUES (4, 1, 'key_images', 'studies/877371b88a11593130741c4a/results/8/ai_key_images_01.dcm', '1.2.840.10008.5.1.4.1.1.7', '2.25.137110315582695927071538873274721510578', '2.25.222512734540010802072667061191634584705');
INSERT INTO public.results VALUES (5, 1, 'key_images', 'studies/877371b88a11593130741c4a/results/8/ai_key_images_02.dcm', '1.2.840.10008.5.1.4.1.1.7', '2.25.18699754802733284654081843935967165717', '2.25.222512734540010802072667061191634584705');
INSERT INTO public.results VALUES (6, 2, 'seg', 'studies/6375a22b2a1582123295ffc0/results/6/ai_seg_01.dcm', '1.2.840.10008.5.1.4.1.1.66.4', '2.25.317429750176027917047852598615057448313', '2.25.277943658941019540930692227045064331852');
INSERT INTO public.results VALUES (7, 2, 'measurements', 'studies/6375a22b2a1582123295ffc0/results/6/ai_measurements_01.dcm', '1.2.840.10008.5.1.4.1.1.88.33', '2.25.215093371533410323742479126381444988952', '2.25.208529298340042437754852716500474893812');
INSERT INTO public.results VALUES (8, 2, 'text', 'studies/6375a22b2a1582123295ffc0/results/6/ai_text_01.dcm', '1.2.840.10008.5.1.4.1.1.88.11', '2.25.40459933999125074616074050351833342485', '2.25.275655368638309326149333132847930379900');
INSERT INTO public.results VALUES (9, 2, 'key_images', 'studies/6375a22b2a1582123295ffc0/results/6/ai_key_images_01.dcm', '1.2.840.10008.5.1.4.1.1.7', '2.25.159188890692844829955666415669055063647', '2.25.126331706680099755881823240876974130832');
INSERT INTO public.results VALUES (10, 2, 'key_images', 'studies/6375a22b2a1582123295ffc0/results/6/ai_key_images_02.dcm', '1.2.840.10008.5.1.4.1.1.7', '2.25.148169335401237110094493345454761253588', '2.25.126331706680099755881823240876974130832');
INSERT INTO public.steps VALUES (1, 1, '2027-01-02 13:14:44.986728', 'receiving', 'from pacs as LIVER_AI');
INSERT INTO public.steps VALUES (2, 1, '2027-01-02 13:14:50.153283', 'analysing', '144 images in 3 series');
INSERT INTO public.steps VALUES (3, 1, '2027-01-02 13:14:56.332311', 'analysed', '5 objects in 6.1 s');
INSERT INTO public.steps VALUES (4, 1, '2027-01-02 13:14:56.803346', 'delivered', '5 of 5 objects to pacs');
INSERT INTO public.steps VALUES (5, 2, '2027-01-02 13:14:56.858888', 'receiving', 'from pacs as LIVER_AI');
INSERT INTO public.steps VALUES (6, 2, '2027-01-02 13:15:01.490314', 'analysing', '144 images in 3 series');
INSERT INTO public.steps VALUES (7, 2, '2027-01-02 13:15:11.325434', 'analysed', '5 objects in 9.8 s');
INSERT INTO public.steps VALUES (8, 3, '2027-01-02 13:15:11.518886', 'receiving', 'from pacs as LIVER_AI');
INSERT INTO public.studies VALUES (1, '2.25.78338458545386889020240314', 'PHANTOM', 'CLINIC', 'Müller^Phantom', 'DELIVERED', 'CT liver, simulated', 'CT', '2024-03-14', 144, '2027-01-02 13:14:44.960289', '2027-01-02 13:14:46.724716', 'delivered', '', 9, NULL, true, '709727bdfebc5bb5d9263694', '2027-01-02 13:14:56.801524', NULL);
INSERT INTO public.studies VALUES (2, '2.25.78338458545386889020240912', 'PHANTOM', 'CLINIC', 'Müller^Phantom', 'UNDELIVERED', 'CT liver, simulated', 'CT', '2024-09-12', 144, '2027-01-02 13:14:56.85091', '2027-01-02 13:14:58.121221', 'delivering', '', 7, NULL, true, 'c4cca1e8a6e98c493793ef6d', NULL, NULL);
INSERT INTO public.studies VALUES (3, '2.25.78338458545386889020250314', 'PHANTOM', 'CLINIC', 'Müller^Phantom', 'INTERRUPTED', 'CT liver, simulated', 'CT', '2025-03-14', 0, '2027-01-02 13:15:11.51113', '2027-01-02 13:15:13.206182', 'analysing', '', 6, NULL, true, NULL, NULL, NULL);
INSERT INTO public.workers VALUES ('node-81be9130', '2027-01-02 13:15:11.793236');
SELECT pg_catalog.setval('public.analyses_id_seq', 2, true);
SELECT pg_catalog.setval('public.audit_id_seq', 8, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 10, true);
SELECT pg_catalog.setval('public.results_id_seq', 10, true);
SELECT pg_catalog.setval('public.steps_id_seq', 8, true);
SELECT pg_catalog.setval('public.studies_id_seq', 3, true);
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
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT pk_analyses PRIMARY KEY (id);
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT pk_arrivals PRIMARY KEY (study_id, peer, called_ae_title);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT pk_audit PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT pk_deliveries PRIMARY KEY (id);
ALTER TABLE ONLY public.facts
    ADD CONSTRAINT pk_facts PRIMARY KEY (patient_id, issuer, name, taken);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT pk_results PRIMARY KEY (id);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT pk_steps PRIMARY KEY (id);
ALTER TABLE ONLY public.studies
    ADD CONSTRAINT pk_studies PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);
ALTER TABLE ONLY public.studies
    ADD CONSTRAINT uq_studies_uid UNIQUE (uid);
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
CREATE INDEX ix_analyses_study_id ON public.analyses USING btree (study_id);
CREATE INDEX ix_audit_study_id ON public.audit USING btree (study_id);
CREATE INDEX ix_deliveries_due_at ON public.deliveries USING btree (due_at);
CREATE INDEX ix_deliveries_result_id ON public.deliveries USING btree (result_id);
CREATE INDEX ix_results_analysis_id ON public.results USING btree (analysis_id);
CREATE INDEX ix_steps_study_id ON public.steps USING btree (study_id);
CREATE INDEX ix_studies_accession ON public.studies USING btree (accession);
CREATE INDEX ix_studies_due_at ON public.studies USING btree (due_at);
CREATE INDEX ix_studies_patient_id ON public.studies USING btree (patient_id);
CREATE INDEX ix_studies_settled_at ON public.studies USING btree (settled_at);
CREATE INDEX ix_studies_state ON public.studies USING btree (state, id);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.analyses
    ADD CONSTRAINT fk_analyses_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT fk_arrivals_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_result_id FOREIGN KEY (result_id) REFERENCES public.results(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.results
    ADD CONSTRAINT fk_results_analysis_id FOREIGN KEY (analysis_id) REFERENCES public.analyses(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT fk_steps_study_id FOREIGN KEY (study_id) REFERENCES public.studies(id) ON DELETE CASCADE;
