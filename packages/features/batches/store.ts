/** Keeps batches in the SQL database. Every method rejects with `ledger_unavailable` while that is away. */
import type { Clock } from '../../base/clock.ts';
import type { Digests } from '../../cell-client/digests.ts';
import { type Sql, timeOf } from '../../database/sql.ts';
import type { Services } from '../../pipeline/call.ts';
import type { AccountApi } from '../../providers/accounts.ts';
import type { Batch, Plan } from './batch.ts';
import { isStorable, LineStore, sealOf } from './lines.ts';
import { BATCH_TABLES } from './tables.ts';

const HOUR_MS = 3_600_000;

/** An intake may take less than this. What it leaves behind when its process dies is swept afterwards. */
export const DRAFT_LIFE_MS = 2 * HOUR_MS;

/** OpenAI keeps results for 30 days and Anthropic for 29, and a batch may take a day. */
const BATCH_LIFE_MS = 31 * 24 * HOUR_MS;

/** A deleted batch keeps its place this long, since a list may still be continued from its id. */
const KEEP_PLACE_MS = 24 * HOUR_MS;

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

/** Lists are newest first, so `after` leads to older batches. Both come from `positionOf`. */
export interface PageRequest {
  limit: number;
  after?: number;
  before?: number;
}

export interface Expired {
  id: string;
  tenant: string;
  jobId: string | null;
}

const EXPIRED = 'id, tenant, job_id AS "jobId"';

export class BatchStore {
  readonly lines: LineStore;
  readonly #sql: Sql;
  readonly #ledgerSql: Sql;
  readonly #clock: Clock;
  readonly #digests: Digests;

  constructor({ ledger, clock, digests }: Pick<Services, 'ledger' | 'clock' | 'digests'>) {
    this.#ledgerSql = ledger.sql;
    this.#sql = ledger.withMigrations(BATCH_TABLES);
    this.#clock = clock;
    this.#digests = digests;
    this.lines = new LineStore(this.#sql, digests);
  }

  /** No table is made until somebody uses a batch route. */
  async hasTables(): Promise<boolean> {
    const [row] = await this.#ledgerSql.query<{ exist: boolean }>(`SELECT to_regclass('batches') IS NOT NULL exist`);
    return row?.exist === true;
  }

  /** Begins a batch that nobody can find yet, so that its lines are swept if it gets no further. */
  async draft(id: string, tenant: string, api: AccountApi): Promise<void> {
    const now = this.#clock();
    await this.#sql.query(
      `INSERT INTO batches (id, tenant, api, created_at, expires_at) VALUES ($1, $2, $3, ${timeOf('$4')}, ${timeOf('$5')})`,
      [id, tenant, api, now, now + DRAFT_LIFE_MS],
    );
  }

  /** Completes a draft. `fingerprint` tells a retry of its create call, until `takeAnswer`. */
  async admit(id: string, jobId: string, plan: Plan, fingerprint: string): Promise<Batch | undefined> {
    const now = this.#clock();
    const [row] = await this.#sql.query<Row>(
      `UPDATE batches SET job_id = $2, plan = $3, fingerprint = $4, created_at = ${timeOf('$5')}, expires_at = ${timeOf('$6')}
       WHERE id = $1 RETURNING *`,
      [id, jobId, this.#sealed(id, plan), fingerprint, now, now + BATCH_LIFE_MS],
    );
    return row && this.#batchOf(row);
  }

  /** Adds a whole batch in place of a lost one. It does nothing for one that is there, or was deleted lately. */
  async restore(batch: Pick<Batch, 'id' | 'tenant' | 'api' | 'jobId' | 'createdAt'>, plan: Plan): Promise<void> {
    const { id, tenant, api, jobId, createdAt } = batch;
    await this.#sql.query(
      `INSERT INTO batches (id, tenant, api, job_id, plan, created_at, expires_at)
       VALUES ($1, $2, $3, $4, $5, ${timeOf('$6')}, ${timeOf('$7')}) ON CONFLICT DO NOTHING`,
      [id, tenant, api, jobId, this.#sealed(id, plan), createdAt, createdAt + BATCH_LIFE_MS],
    );
  }

  /** Only one create call gets true: the first, or else a retry of it. That one decides what becomes of the batch. */
  async takeAnswer(id: string): Promise<boolean> {
    const statement = 'UPDATE batches SET fingerprint = NULL WHERE id = $1 AND fingerprint IS NOT NULL RETURNING 1';
    return (await this.#sql.query(statement, [id])).length > 0;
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

  async positionOf(tenant: string, api: AccountApi, publicId: string): Promise<number | undefined> {
    if (!isStorable(publicId)) return undefined;
    const [row] = await this.#sql.query<{ position: number }>(
      'SELECT position FROM batches WHERE public_id = $1 AND tenant = $2 AND api = $3',
      [publicId, tenant, api],
    );
    return row?.position;
  }

  /** Gives one more than `limit` if there are more, nearest to the cursor first. */
  async list(tenant: string, api: AccountApi, { limit, after, before }: PageRequest): Promise<Batch[]> {
    const rows = await this.#sql.query<Row>(
      `SELECT * FROM batches WHERE tenant = $1 AND api = $2 AND public_id IS NOT NULL AND plan IS NOT NULL
         AND position > $3 AND position < $4 ORDER BY position ${before === undefined ? 'DESC' : 'ASC'} LIMIT $5`,
      [tenant, api, before ?? 0, after ?? Number.MAX_SAFE_INTEGER, limit + 1],
    );
    return rows.map((row) => this.#batchOf(row));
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

  /** Nobody can find the batch afterwards. If this fails part-way, the sweep deletes the rest. */
  async remove(id: string): Promise<void> {
    const statement = `UPDATE batches SET plan = NULL, view = NULL, expires_at = ${timeOf('$2')} WHERE id = $1`;
    await this.#sql.query(statement, [id, this.#clock() + KEEP_PLACE_MS]);
    await this.lines.remove(id);
  }

  /** Leaves nothing, not even its place in lists. */
  async purge(id: string): Promise<void> {
    await this.remove(id);
    await this.#sql.query('DELETE FROM batches WHERE id = $1', [id]);
  }

  expired(limit: number): Promise<Expired[]> {
    return this.#sql.query<Expired>(
      `SELECT ${EXPIRED} FROM batches WHERE expires_at <= ${timeOf('$1')} ORDER BY expires_at LIMIT $2`,
      [this.#clock(), limit],
    );
  }

  /** The tenant's batches that were made by then, and may still have some of a request's text. */
  withContent(tenant: string, madeByMs: number): Promise<Expired[]> {
    return this.#sql.query<Expired>(
      `SELECT ${EXPIRED} FROM batches WHERE tenant = $1 AND has_content AND plan IS NOT NULL AND created_at <= ${timeOf('$2')}`,
      [tenant, madeByMs],
    );
  }

  async dropContent(id: string): Promise<void> {
    await this.lines.dropContent(id);
    await this.#sql.query('UPDATE batches SET has_content = false WHERE id = $1', [id]);
  }

  /** Gives the number of lines that were erased. */
  async eraseUser(tenant: string, labels: string[]): Promise<number> {
    if (!(await this.hasTables())) return 0;
    const erased = await this.lines.eraseUser(tenant, labels);
    for (const { batchId } of erased) await this.#forgetSender(batchId);
    return erased.reduce((lines, { count }) => lines + count, 0);
  }

  /** The views of the batches in which any of these users has a line. */
  async viewsOfUsers<View>(tenant: string, labels: string[]): Promise<View[]> {
    if (!(await this.hasTables())) return [];
    const rows = await this.#sql.query<{ view: string }>(
      `SELECT view FROM batches WHERE tenant = $1 AND view IS NOT NULL AND EXISTS (SELECT FROM batch_lines
         WHERE batch_id = id AND user_label IN (SELECT json_array_elements_text($2::text::json)))`,
      [tenant, JSON.stringify(labels)],
    );
    return rows.map(({ view }) => JSON.parse(view));
  }

  /** A user whom a token or a header names is the user of every line, so none is left to need the id. */
  async #forgetSender(id: string): Promise<void> {
    const batch = await this.get(id);
    if (batch === undefined) return;
    const { 'x-tollgate-user': _user, ...headers } = batch.headers;
    const plan: Plan = { ...batch, headers, caller: { ...batch.caller, user: undefined } };
    await this.#sql.query('UPDATE batches SET plan = $2 WHERE id = $1 AND plan IS NOT NULL', [
      id,
      this.#sealed(id, plan),
    ]);
  }

  #sealed(id: string, plan: Plan): string {
    return sealOf(this.#digests, id)
      .close(Buffer.from(JSON.stringify(plan)))
      .toString('base64');
  }

  #batchOf<View>(row: Row): Batch<View> {
    const plan: Plan = JSON.parse(sealOf(this.#digests, row.id).open(Buffer.from(row.plan, 'base64')).toString());
    return {
      ...plan,
      id: row.id,
      tenant: row.tenant,
      api: row.api,
      jobId: row.job_id,
      createdAt: row.created_at.getTime(),
      publicId: row.public_id ?? undefined,
      view: row.view === null ? undefined : JSON.parse(row.view),
    };
  }

  async #one<View>(where: string, values: unknown[]): Promise<Batch<View> | undefined> {
    const statement = `SELECT * FROM batches WHERE plan IS NOT NULL AND ${where} ORDER BY position DESC LIMIT 1`;
    const [row] = await this.#sql.query<Row>(statement, values);
    return row && this.#batchOf(row);
  }
}
