/** Sends the commands that concern jobs. Each function throws `budget_unavailable` while the log is down. */
import type { CellClient } from '../../cell-client/client.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import { type CommandType, type Draft, MAX_COMMAND_BYTES } from '../../contracts/commands.ts';
import {
  type JobAction,
  type JobEnd,
  type JobHoldView,
  type JobView,
  MAX_LINES_PER_COMMAND,
  type SettledLine,
} from '../../contracts/jobs.ts';
import type { Replies } from '../../contracts/replies.ts';
import { LogUnavailableError } from '../../log/log.ts';
import { logUnavailable } from '../refusals.ts';

/** The rest of a command is far smaller than what this leaves. */
const MAX_LINES_BYTES = MAX_COMMAND_BYTES / 2;

function rethrow(error: unknown): never {
  throw error instanceof LogUnavailableError ? logUnavailable() : error;
}

export function ask<Type extends CommandType>(
  client: CellClient,
  cell: string,
  draft: Draft<Type>,
): Promise<Replies[Type]> {
  return client.ask<Type>(cell, draft).catch(rethrow);
}

export async function act(client: CellClient, cell: string, job: string, action: JobAction): Promise<Replies['Job']> {
  // The first refusal sets this process's clock right.
  for (let asks = 0; asks < 2; asks++) {
    const reply = await ask<'Job'>(client, cell, { type: 'Job', job, action });
    if (reply.outcome !== 'refused' || reply.refusal.code !== 'stale') return reply;
  }
  throw logUnavailable();
}

export async function readJob(client: CellClient, tenant: string, id: string): Promise<JobView | undefined> {
  const reply = await client.read<'job'>(tenantCell(tenant), { kind: 'job', id }).catch(rethrow);
  if (reply.outcome === 'refused') throw logUnavailable();
  return reply.figures ?? undefined;
}

/** A cell does as much as fits in one record, and at least one part, so this ends. */
async function untilDone(send: () => Promise<{ outcome: string }>): Promise<void> {
  let { outcome } = await send();
  while (outcome === 'unfinished') ({ outcome } = await send());
  if (outcome !== 'done') throw logUnavailable();
}

/** The tenant's cell comes last, since its record of the job is what has the organisation told again after a crash. */
export async function finish(client: CellClient, { id, tenant, isShared }: JobView, end: JobEnd): Promise<void> {
  for (const cell of isShared ? [ORGANISATION_CELL, tenantCell(tenant)] : [tenantCell(tenant)])
    await untilDone(() => act(client, cell, id, { kind: 'finish', end }));
}

/** Splits lines into runs that each fit in one command. */
export function* chunksOf(lines: readonly SettledLine[]): Iterable<SettledLine[]> {
  let chunk: SettledLine[] = [];
  let chunkBytes = 0;
  for (const line of lines) {
    const bytes = Buffer.byteLength(JSON.stringify(line)) + 1;
    if (chunk.length === MAX_LINES_PER_COMMAND || (chunk.length > 0 && chunkBytes + bytes > MAX_LINES_BYTES)) {
      yield chunk;
      chunk = [];
      chunkBytes = 0;
    }
    chunk.push(line);
    chunkBytes += bytes;
  }
  if (chunk.length > 0) yield chunk;
}

/** The organisation is charged first, so a hold that has ended in the tenant's cell owes it nothing. */
export async function settleLines(
  client: CellClient,
  { tenant, hold, requestId }: { tenant: string; hold: JobHoldView; requestId: string | undefined },
  all: readonly SettledLine[],
): Promise<void> {
  const send = (cell: string, id: string, lines: SettledLine[]): Promise<void> =>
    untilDone(() => ask<'SettleLines'>(client, cell, { type: 'SettleLines', hold: id, requestId, lines }));
  for (const lines of chunksOf(all)) {
    if (hold.organisationId !== undefined) await send(ORGANISATION_CELL, hold.organisationId, lines);
    await send(tenantCell(tenant), hold.id, lines);
  }
}
