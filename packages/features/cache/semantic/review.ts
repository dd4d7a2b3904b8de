import { type Interval, wilsonInterval } from '../../../base/intervals.ts';
import { neutralAnswer, partCollector, streamDecoder } from '../../../dialects/index.ts';
import type { AssistantPart } from '../../../dialects/neutral/request.ts';
import type { DialectName } from '../../../dialects/wire.ts';
import type { Ledger } from '../../../ledger/index.ts';
import type { Services } from '../../../pipeline/call.ts';
import type { EntryFacts } from '../entries.ts';
import { bufferOf, hasTable } from '../tables.ts';
import type { Neighbour } from './vectors.ts';

/** The newest that are kept for review. */
const MAX_SAMPLES = 100_000;
const MAX_ANSWER_CHARACTERS = 2_000;

const ALL_MATCHES = 'cache_matches AS match JOIN cache_entries AS entry ON entry.id = match.entry';
/** A sample can be judged only beside the answer that it was matched with, which a later one may have replaced. */
const IS_CURRENT = 'entry.stored_at BETWEEN 1 AND match.at';
const MATCHES = `${ALL_MATCHES} AND ${IS_CURRENT}`;
const FILTERED = '($1::text IS NULL OR tenant = $1) AND ($2::text IS NULL OR model = $2)';

export interface ReviewFilter {
  tenant?: string;
  model?: string;
}

/** A semantic hit, or in shadow mode one that would have been. */
export interface Sample {
  /** A sample's id is its request's. */
  id: string;
  at: string;
  tenant: string;
  model: string;
  entry: string;
  similarity: number;
  served: boolean;
  question: string;
  storedQuestion: string;
  storedAnswer: string;
}

export interface ReviewReport {
  unreviewed: number;
  reviewed: number;
  falseHits: number;
  /** The rate comes with its 95% interval, and is null before the first verdict. */
  falseHitRate: Interval | null;
}

type SampleRow = Omit<Sample, 'at' | 'question' | 'storedQuestion' | 'storedAnswer'> & {
  at: number;
  dialect: DialectName;
  facts: EntryFacts;
} & Record<'question' | 'stored' | 'body', Uint8Array>;

export async function addSample(
  { ledger, clock }: Services,
  { requestId, entry, similarity, isServed, question }: Neighbour & { requestId: string; isServed: boolean },
): Promise<void> {
  await ledger.sql.query(
    `INSERT INTO cache_matches (id, entry, at, similarity, served, question)
    SELECT $1, entry, $3, $4, $5, $6 FROM cache_vectors WHERE entry = $2 FOR KEY SHARE ON CONFLICT DO NOTHING`,
    [requestId, entry, clock(), similarity, isServed, Buffer.from(question)],
  );
}

export async function trimSamples(ledger: Ledger): Promise<void> {
  if (!(await hasTable(ledger, 'cache_matches'))) return;
  await ledger.sql.query(
    `DELETE FROM cache_matches WHERE id IN (
      SELECT match.id FROM ${ALL_MATCHES} WHERE NOT (${IS_CURRENT}) FOR UPDATE OF match SKIP LOCKED)`,
  );
  await ledger.sql.query(
    `DELETE FROM cache_matches WHERE id IN (SELECT id FROM cache_matches ORDER BY at DESC OFFSET ${MAX_SAMPLES})`,
  );
}

function partsOf(dialect: DialectName, { isStream }: EntryFacts, body: Buffer): AssistantPart[] {
  if (!isStream) return neutralAnswer(dialect, body).parts;
  const parts: AssistantPart[] = [];
  const collector = partCollector(parts);
  streamDecoder(dialect, (event) => collector.write(event)).push(body);
  collector.flush();
  return parts;
}

function answerText({ dialect, facts, body }: SampleRow): string {
  try {
    return partsOf(dialect, facts, bufferOf(body))
      .filter(({ type }) => type !== 'reasoning')
      .map((part) => (part.type === 'toolCall' ? `${part.name}(${part.arguments})` : part.text))
      .join('\n');
  } catch {
    // An answer passes through without being understood, so it may have a shape that no reader knows.
    return bufferOf(body).toString();
  }
}

/** Drawn at random from those that have no verdict, so that the verdicts estimate the rate among all. */
export async function drawSamples(
  { ledger, clock }: Services,
  { tenant, model }: ReviewFilter,
  count: number,
): Promise<Sample[]> {
  if (!(await hasTable(ledger, 'cache_matches'))) return [];
  const rows = await ledger.sql.query<SampleRow>(
    `SELECT match.*, tenant, model, dialect, facts, body, vector.question AS stored
    FROM ${MATCHES} JOIN cache_vectors AS vector ON vector.entry = match.entry
    WHERE match.id IN (SELECT match.id FROM ${MATCHES} WHERE ${FILTERED} AND expires_at > $3
      AND NOT EXISTS (SELECT FROM cache_verdicts WHERE id = match.id) ORDER BY random() LIMIT $4)
    ORDER BY random()`,
    [tenant ?? null, model ?? null, clock(), count],
  );
  return rows.map((row) => {
    const { dialect, facts, body, stored, ...fields } = row;
    return {
      ...fields,
      at: new Date(row.at).toISOString(),
      question: bufferOf(row.question).toString(),
      storedQuestion: bufferOf(stored).toString(),
      storedAnswer: answerText(row).slice(0, MAX_ANSWER_CHARACTERS),
    };
  });
}

/** False if there is no such sample. A second verdict replaces the first. */
export async function judgeSample(ledger: Ledger, id: string, isWrong: boolean): Promise<boolean> {
  if (!(await hasTable(ledger, 'cache_matches'))) return false;
  const rows = await ledger.sql.query(
    `INSERT INTO cache_verdicts (id, tenant, model, wrong) SELECT match.id, tenant, model, $2 FROM ${MATCHES}
    WHERE match.id = $1 ON CONFLICT (id) DO UPDATE SET wrong = excluded.wrong RETURNING id`,
    [id, isWrong],
  );
  return rows.length > 0;
}

export async function reviewReport(
  { ledger, clock }: Services,
  { tenant, model }: ReviewFilter,
): Promise<ReviewReport> {
  const counting = `SELECT count(*) AS reviewed, count(*) FILTER (WHERE wrong) AS "falseHits",
      (SELECT count(*) FROM ${MATCHES} WHERE ${FILTERED} AND expires_at > $3
        AND NOT EXISTS (SELECT FROM cache_verdicts WHERE id = match.id)) AS unreviewed
    FROM cache_verdicts WHERE ${FILTERED}`;
  const [counts = { unreviewed: 0, reviewed: 0, falseHits: 0 }] = (await hasTable(ledger, 'cache_matches'))
    ? await ledger.sql.query<Omit<ReviewReport, 'falseHitRate'>>(counting, [tenant ?? null, model ?? null, clock()])
    : [];
  return { ...counts, falseHitRate: counts.reviewed === 0 ? null : wilsonInterval(counts.falseHits, counts.reviewed) };
}
