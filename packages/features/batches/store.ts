/** Keeps batches in the SQL database. Every method rejects with `ledger_unavailable` while that is away. */
import type { Clock } from '../../base/clock.ts';
import { Parameters, type Sql, timeOf } from '../../database/sql.ts';
import type { Services } from '../../pipeline/call.ts';
import type { AccountApi } from '../../providers/accounts.ts';
import type { Batch, Plan } from './batch.ts';
import { isStorable, LineStore } from './lines.ts';
import { BATCH_TABLES } from './tables.ts';

const HOUR_MS = 3_600_000;

/** An intake may take less than this. What it leaves behind when its process dies is swept afterwards. */
export const DRAFT_LIFE_MS = 2 * HOUR_MS;

/** OpenAI keeps results for 30 days and Anthropic for 29, and a batch may take a day. */
const BATCH_LIFE_MS = 31 * 24 * HOUR_MS;

interface Row {
  id: string;
  tenant: string;
  api: AccountApi;
  job_id: string;
  public_id: string | null;
  created_at: Date;
  plan: string;
  view: string | null;
}

/** Lists are newest first, so `after` leads to older batches. Both are a batch's own `id`. */
export interface PageRequest {
  limit: number;
  after?: string;
  before?: string;
}

export interface Expired {
  id: string;
  tenant: string;
  jobId: string | null;
}

function batchOf<View>(row: Row): Batch<View> {
  return {
    ...(JSON.parse(row.plan) as Plan),
    id: row.id,
    tenant: row.tenant,
    api: row.api,
    jobId: row.job_id,
    createdAt: row.created_at.getTime(),
    publicId: row.public_id ?? undefined,
    view: row.view === null ? undefined : JSON.parse(row.view),
  };
}

export class BatchStore {
  readonly lines: LineStore;
  readonly #sql: Sql;
  readonly #clock: Clock;

  constructor({ ledger, clock }: Pick<Services, 'ledger' | 'clock'>) {
    this.#sql = ledger.withMigrations(BATCH_TABLES);
    this.#clock = clock;
    this.lines = new LineStore(this.#sql);
  }

  /** Begins a batch that nobody can find yet, so that its lines are swept if it gets no further. */
  async draft(id: string, tenant: string, api: AccountApi): Promise<void> {
    const now = this.#clock();
    await this.#sql.query(
      `INSERT INTO batches (id, tenant, api, created_at, expires_at) VALUES ($1, $2, $3, ${timeOf('$4')}, ${timeOf('$5')})`,
      [id, tenant, api, now, now + DRAFT_LIFE_MS],
    );
  }

  /** Completes a draft. `fingerprint` tells a retry of its create call, until `markAnswered`. */
  async admit(id: string, jobId: string, plan: Plan, fingerprint: string): Promise<Batch | undefined> {
    const now = this.#clock();
    const [row] = await this.#sql.query<Row>(
      `UPDATE batches SET job_id = $2, plan = $3, fingerprint = $4, created_at = ${timeOf('$5')}, expires_at = ${timeOf('$6')}
       WHERE id = $1 RETURNING *`,
      [id, jobId, JSON.stringify(plan), fingerprint, now, now + BATCH_LIFE_MS],
    );
    return row && batchOf(row);
  }

  async markAnswered(id: string): Promise<void> {
    await this.#sql.query('UPDATE batches SET fingerprint = NULL WHERE id = $1', [id]);
  }

  /** The newest batch that the same request made since `sinceMs`, and whose caller never had an answer. */
  unanswered(tenant: string, fingerprint: string, sinceMs: number): Promise<Batch | undefined> {
    const where = `tenant = $1 AND fingerprint = $2 AND created_at >= ${timeOf('$3')}`;
    return this.#one(where, [tenant, fingerprint, sinceMs]);
  }

  /** By the gateway's own id. */
  get<View>(id: string): Promise<Batch<View> | undefined> {
    return this.#one('id = $1', [id]);
  }

  /** By the id that the tenant knows. */
  async find(tenant: string, api: AccountApi, publicId: string): Promise<Batch | undefined> {
    if (!isStorable(publicId)) return undefined;
    return this.#one('public_id = $1 AND tenant = $2 AND api = $3', [publicId, tenant, api]);
  }

  /** Gives one more than `limit` if there are more, nearest to the cursor first. */
  async list(tenant: string, api: AccountApi, { limit, after, before }: PageRequest): Promise<Batch[]> {
    const values = new Parameters();
    const positionOf = (id: string): string => `(SELECT position FROM batches WHERE id = ${values.add(id)})`;
    const rows = await this.#sql.query<Row>(
      `SELECT * FROM batches WHERE tenant = ${values.add(tenant)} AND api = ${values.add(api)} AND public_id IS NOT NULL
         ${after === undefined ? '' : `AND position < ${positionOf(after)}`}
         ${before === undefined ? '' : `AND position > ${positionOf(before)}`}
       ORDER BY position ${before === undefined ? 'DESC' : 'ASC'} LIMIT ${values.add(limit + 1)}`,
      values.values,
    );
    return rows.map(batchOf);
  }

  /** From here on the tenant can find the batch. `view` is any JSON that its backend wants back. */
  async saveView(id: string, publicId: string, view: unknown): Promise<void> {
    const values = [id, publicId, JSON.stringify(view ?? null)];
    await this.#sql.query(`UPDATE batches SET public_id = $2, view = nullif($3, 'null') WHERE id = $1`, values);
  }

  /** As `saveView`, unless another view has been stored since `batch` was read. */
  async replaceView(batch: Batch, publicId: string, view: object): Promise<void> {
    await this.#sql.query(
      'UPDATE batches SET public_id = $2, view = $3 WHERE id = $1 AND view IS NOT DISTINCT FROM $4',
      [batch.id, publicId, JSON.stringify(view), batch.view === undefined ? null : JSON.stringify(batch.view)],
    );
  }

  async remove(id: string): Promise<void> {
    await this.#sql.query(`UPDATE batches SET public_id = NULL, plan = NULL, expires_at = created_at WHERE id = $1`, [
      id,
    ]);
    await this.lines.remove(id);
    await this.#sql.query('DELETE FROM batches WHERE id = $1', [id]);
  }

  expired(limit: number): Promise<Expired[]> {
    return this.#sql.query<Expired>(
      `SELECT id, tenant, job_id AS "jobId" FROM batches WHERE expires_at <= ${timeOf('$1')} ORDER BY expires_at LIMIT $2`,
      [this.#clock(), limit],
    );
  }

  async #one<View>(where: string, values: unknown[]): Promise<Batch<View> | undefined> {
    const statement = `SELECT * FROM batches WHERE plan IS NOT NULL AND ${where} ORDER BY position DESC LIMIT 1`;
    const [row] = await this.#sql.query<Row>(statement, values);
    return row && batchOf(row);
  }
}
