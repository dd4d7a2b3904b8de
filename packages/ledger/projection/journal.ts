import { isTenantCell, nameOfCell } from '../../contracts/cell-ids.ts';
import { type ChangeEvent, type Event, type EventRecord, timeOf } from '../../contracts/events.ts';
import { OBJECTS_NOTE } from '../../contracts/objects.ts';

export type JournalKind = 'change' | 'note' | 'adjustment' | 'crossing';

/** Something that happened, other than a call. */
export interface JournalRow {
  kind: JournalKind;
  at: number;
  partition: number;
  seq: number;
  ordinal: number;
  /** The id of the command. A note may be repeated, and only its first row counts. */
  id: string;
  tenant: string | null;
  body: Record<string, unknown>;
}

const CHANGE_KINDS = {
  TenantChanged: 'tenant',
  KeyChanged: 'key',
  OrganisationChanged: 'organisation',
  BreakerChanged: 'breaker',
  PricesChanged: 'prices',
} as const;

/** Derives the changes, notes, adjustments and budget crossings of one record. */
export function journalOf(record: EventRecord): JournalRow[] {
  const rows: JournalRow[] = [];
  const { command, partition, seq, cell } = record;
  for (const event of record.events) {
    const described = describe(record, event);
    if (!described) continue;
    const id = command.type === 'Malformed' ? command.sha256 : command.id;
    const tenant = isTenantCell(cell) ? nameOfCell(cell) : null;
    rows.push({ ...described, at: timeOf(record), partition, seq, ordinal: rows.length, id, tenant });
  }
  return rows;
}

function describe({ command, cell }: EventRecord, event: Event): Pick<JournalRow, 'kind' | 'body'> | undefined {
  if ('actor' in event) return { kind: 'change', body: changeOf(cell, event) };
  if (event.type === 'BudgetCrossed')
    return { kind: 'crossing', body: { counter: event.counter, budget: event.budget } };
  if (event.type === 'Noted' && command.type === 'Note' && command.kind !== OBJECTS_NOTE) {
    return { kind: 'note', body: { kind: command.kind, details: command.details } };
  }
  if (event.type === 'Adjusted' && command.type === 'Adjust') {
    const { actor, reason, costMicros, labels } = command;
    const effectiveAt = new Date(command.at).toISOString();
    return { kind: 'adjustment', body: { actor, reason, costMicros, labels, effectiveAt } };
  }
  return undefined;
}

function changeOf(cell: string, event: ChangeEvent): JournalRow['body'] {
  return {
    actor: event.actor,
    kind: CHANGE_KINDS[event.type],
    name: event.type === 'KeyChanged' ? event.name : nameOfCell(cell),
    owner: 'owner' in event ? event.owner : null,
    before: withoutHashes(event.before),
    after: withoutHashes(event.after),
  };
}

function withoutHashes(settings: ChangeEvent['after']): object | null {
  if (settings === null || !('secrets' in settings)) return settings;
  return { ...settings, secrets: settings.secrets.map(({ expiresAt }) => ({ expiresAt })) };
}
