import type { Migration } from '../database/sql.ts';

const TABLES = `
CREATE TABLE ledger_identity (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  log_id text NOT NULL
);

CREATE TABLE ledger_positions (
  partition integer PRIMARY KEY,
  seq bigint NOT NULL DEFAULT 0,
  hash text NOT NULL DEFAULT repeat('0', 64),
  epoch integer NOT NULL DEFAULT 0,
  next_offset bigint NOT NULL DEFAULT 0,
  now_ms bigint NOT NULL DEFAULT 0,
  open_calls json NOT NULL DEFAULT '{}'
) WITH (fillfactor = 20);

-- Fixed-width columns come first, widest first, so that rows carry no padding.
CREATE TABLE ledger_entries (
  at timestamptz NOT NULL,
  recorded_at timestamptz NOT NULL,
  seq bigint NOT NULL,
  input_tokens bigint NOT NULL,
  output_tokens bigint NOT NULL,
  cache_read_tokens bigint NOT NULL,
  cache_write_tokens bigint NOT NULL,
  reasoning_tokens bigint NOT NULL,
  cost_micros bigint NOT NULL,
  saved_micros bigint,
  replayed_tokens bigint,
  latency_ms bigint,
  partition integer NOT NULL,
  ordinal smallint NOT NULL,
  calls smallint NOT NULL,
  late boolean NOT NULL,
  superseded boolean NOT NULL DEFAULT false,
  estimated boolean NOT NULL,
  overrun boolean NOT NULL,
  would_refuse boolean NOT NULL,
  kind text NOT NULL,
  status text,
  tenant text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  model text COLLATE "C",
  provider text COLLATE "C",
  provider_model text COLLATE "C",
  "user" text COLLATE "C",
  session text COLLATE "C",
  run text COLLATE "C",
  id text COLLATE "C" NOT NULL,
  request_id text COLLATE "C",
  tags jsonb,
  rates text,
  provider_request_id text,
  error_code text,
  request_digest text,
  limit_id text,
  step text,
  reported_model text,
  service_tier_asked text,
  service_tier text,
  PRIMARY KEY (at, partition, seq, ordinal)
);
CREATE INDEX ledger_entries_request ON ledger_entries (request_id);
CREATE INDEX ledger_entries_late ON ledger_entries (at) WHERE late;
CREATE UNIQUE INDEX ledger_entries_unbilled ON ledger_entries (id) WHERE kind = 'call' AND calls = 0;

-- Sums of the entries that are not late, by UTC hour and by UTC day. The digest stands for the five names, which
-- together could be too long for an index.
CREATE TABLE ledger_rollups (
  at timestamptz NOT NULL,
  hours smallint NOT NULL,
  digest bytea NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  model text COLLATE "C",
  provider text COLLATE "C",
  provider_model text COLLATE "C",
  calls numeric NOT NULL,
  input_tokens numeric NOT NULL,
  output_tokens numeric NOT NULL,
  cache_read_tokens numeric NOT NULL,
  cache_write_tokens numeric NOT NULL,
  cost_micros numeric NOT NULL,
  estimated_micros numeric NOT NULL,
  cache_hits numeric NOT NULL,
  saved_micros numeric NOT NULL,
  replayed_tokens numeric NOT NULL,
  PRIMARY KEY (hours, at, digest)
) WITH (fillfactor = 70);

CREATE TABLE ledger_journal (
  kind text NOT NULL,
  at timestamptz NOT NULL,
  partition integer NOT NULL,
  seq bigint NOT NULL,
  ordinal smallint NOT NULL,
  id text NOT NULL,
  tenant text,
  body jsonb NOT NULL,
  PRIMARY KEY (kind, at, partition, seq, ordinal)
);
CREATE UNIQUE INDEX ledger_journal_notes ON ledger_journal (id) WHERE kind = 'note';
`;

/** Migrations that have been applied use these, so they never change. */
const FIRST_CALL_COLUMNS = `id, request_id, at, recorded_at, tenant, key AS key_name, "user" AS user_id, session, run,
  coalesce(tags, '{}') AS tags, model, provider, provider_model, provider_request_id, status, error_code,
  calls = 1 AS billed, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens,
  rates::jsonb AS rates, cost_micros, estimated, overrun, would_refuse, limit_id, step, reported_model,
  service_tier_asked, service_tier, latency_ms, coalesce(saved_micros, 0) AS saved_micros,
  coalesce(replayed_tokens, 0) AS replayed_tokens, request_digest`;

/** docs/finance.md promises these names and columns: add to them, and never change one. */
const VIEWS = `
CREATE VIEW tollgate_calls AS
SELECT ${FIRST_CALL_COLUMNS}
FROM ledger_entries WHERE kind IN ('call', 'correction') AND NOT superseded;

CREATE VIEW tollgate_spend AS
SELECT id, kind, at, recorded_at, tenant, key AS key_name, "user" AS user_id, session, run,
  coalesce(tags, '{}') AS tags, model, provider, provider_model, calls, input_tokens, output_tokens,
  cache_read_tokens, cache_write_tokens, cost_micros, CASE WHEN estimated THEN cost_micros ELSE 0 END AS estimated_micros
FROM ledger_entries WHERE calls <> 0 OR kind = 'adjustment';

CREATE VIEW tollgate_daily_spend AS
SELECT (at AT TIME ZONE 'UTC')::date AS day, tenant, key AS key_name, model, provider, provider_model,
  sum(calls) AS calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
  sum(cache_read_tokens) AS cache_read_tokens, sum(cache_write_tokens) AS cache_write_tokens,
  sum(cost_micros) AS cost_micros, sum(estimated_micros) AS estimated_micros, sum(saved_micros) AS saved_micros
FROM (
  SELECT at, tenant, key, model, provider, provider_model, calls, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_micros, estimated_micros, saved_micros
  FROM ledger_rollups WHERE hours = 24
  UNION ALL
  SELECT at, tenant, key, model, provider, provider_model, calls, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_micros, CASE WHEN estimated THEN cost_micros ELSE 0 END, coalesce(saved_micros, 0)
  FROM ledger_entries WHERE late
) AS parts GROUP BY 1, 2, 3, 4, 5, 6;

CREATE VIEW tollgate_adjustments AS
SELECT id, (body->>'effectiveAt')::timestamptz AS at, at AS recorded_at, tenant, body->>'actor' AS actor,
  body->>'reason' AS reason, (body->>'costMicros')::bigint AS cost_micros, body->'labels' AS labels
FROM ledger_journal WHERE kind = 'adjustment';

CREATE VIEW tollgate_changes AS
SELECT id, at, tenant, body->>'actor' AS actor, body->>'kind' AS kind, body->>'name' AS name,
  nullif(body->'before', 'null') AS before, nullif(body->'after', 'null') AS after
FROM ledger_journal WHERE kind = 'change';

CREATE VIEW tollgate_notes AS
SELECT id, at, tenant, body->>'kind' AS kind, body->'details' AS details FROM ledger_journal WHERE kind = 'note';

CREATE VIEW tollgate_crossings AS
SELECT at, tenant, body->'budget'->>'id' AS limit_id, body->'budget'->>'state' AS state, body->'budget' AS budget
FROM ledger_journal WHERE kind = 'crossing';
`;

const RESPONSE_IDS = `
ALTER TABLE ledger_entries ADD COLUMN response_id text COLLATE "C";
CREATE INDEX ledger_entries_response ON ledger_entries (response_id) WHERE response_id IS NOT NULL;
`;

/** The columns have no default, so adding them rewrites no row, and an older projector can go on writing. */
const LINES_AND_CLIENTS = `
ALTER TABLE ledger_entries ADD COLUMN client text COLLATE "C", ADD COLUMN lines text, ADD COLUMN unpriced jsonb;

CREATE OR REPLACE VIEW tollgate_calls AS
SELECT ${FIRST_CALL_COLUMNS}, client,
  CASE calls WHEN 0 THEN '[]' ELSE lines::jsonb END AS lines, coalesce(unpriced, '[]') AS unpriced
FROM ledger_entries WHERE kind IN ('call', 'correction') AND NOT superseded;
`;

const REPEATS = `
ALTER TABLE ledger_entries ADD COLUMN repeats bigint;

CREATE OR REPLACE VIEW tollgate_calls AS
SELECT ${FIRST_CALL_COLUMNS}, client,
  CASE calls WHEN 0 THEN '[]' ELSE lines::jsonb END AS lines, coalesce(unpriced, '[]') AS unpriced,
  coalesce(repeats, 0) AS repeats
FROM ledger_entries WHERE kind IN ('call', 'correction') AND NOT superseded;
`;

/** `name` is the id in the form that it is compared by. */
const OBJECTS = `
CREATE TABLE ledger_objects (
  at timestamptz NOT NULL,
  is_made boolean NOT NULL,
  name text COLLATE "C" NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  provider text COLLATE "C" NOT NULL,
  kind text NOT NULL,
  id text NOT NULL,
  PRIMARY KEY (name, tenant, provider, is_made)
);
`;

/** Only files and batches are listed, and they are few beside the items. */
const LISTED_OBJECTS = `
CREATE INDEX ledger_objects_listed ON ledger_objects (tenant, kind, provider) WHERE kind IN ('file', 'batch');
`;

export const MIGRATIONS: readonly Migration[] = [
  { name: 'ledger-1-tables', sql: TABLES },
  { name: 'ledger-2-views', sql: VIEWS },
  { name: 'ledger-3-response-ids', sql: RESPONSE_IDS },
  { name: 'ledger-4-halts', sql: 'ALTER TABLE ledger_positions ADD COLUMN halted boolean NOT NULL DEFAULT false' },
  { name: 'ledger-5-lines-and-clients', sql: LINES_AND_CLIENTS },
  { name: 'ledger-6-repeats', sql: REPEATS },
  { name: 'ledger-7-objects', sql: OBJECTS },
  { name: 'ledger-8-listed-objects', sql: LISTED_OBJECTS },
];
