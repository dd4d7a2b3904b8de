import type { Change, CommandOf } from '../contracts/commands.ts';
import type { Event } from '../contracts/events.ts';
import type { RefusalCode } from '../contracts/replies.ts';
import type { Rules } from '../contracts/rules.ts';
import type { KeySettings, Zone } from '../contracts/settings.ts';
import { MAX_KEYS } from './bounds.ts';
import { type Decision, done, refused, replyToRepeat } from './decision.ts';
import type { Cell, Owned } from './state.ts';

type Configure = CommandOf<'Configure'>;
type ChangeOf<Kind extends Change['kind']> = Extract<Change, { kind: Kind }>;

type EventsOrRefusal = Event[] | RefusalCode;

/** Equality of JSON values, whatever the order of their keys. */
function isSame(one: unknown, other: unknown): boolean {
  if (typeof one !== 'object' || typeof other !== 'object' || one === null || other === null) return one === other;
  const left = one as Record<string, unknown>;
  const right = other as Record<string, unknown>;
  return Object.keys({ ...left, ...right }).every((key) => isSame(left[key], right[key]));
}

/** The file takes over whatever it names. The admin API may touch only the rest. */
function checkOwner(current: Owned<unknown> | undefined, command: Configure): RefusalCode | undefined {
  if (command.source === 'api' && current?.owner === 'file') return 'managed_by_file';
  if (command.ifVersion !== undefined && command.ifVersion !== (current?.version ?? 0)) return 'conflict';
  return undefined;
}

function isUnchanged(current: Owned<unknown> | undefined, settings: unknown, { source }: Configure): boolean {
  if (settings === null) return current === undefined || current.owner !== source;
  return current?.owner === source && isSame(current.settings, settings);
}

/** A table that begins after the present was made by a clock that was years ahead. */
function isNewerZone(zone: Zone, current: Zone | undefined, now: number, rules: Rules): boolean {
  if (zone.name !== current?.name) return true;
  const isEarly = ({ offsets }: Zone): boolean => rules.correctsTime && (offsets[0]?.[0] ?? 0) > now;
  return !isEarly(zone) && (zone.until > current.until || isEarly(current));
}

function keyChanged(cell: Cell, name: string, after: KeySettings | null, command: Configure): Event {
  const current = cell.keys.get(name);
  const owner = command.change.kind === 'revoke' ? (current?.owner ?? command.source) : command.source;
  return { type: 'KeyChanged', actor: command.actor, owner, name, before: current?.settings ?? null, after };
}

function changeTenant(cell: Cell, { settings: after }: ChangeOf<'tenant'>, command: Configure): EventsOrRefusal {
  const refusal = checkOwner(cell.tenant, command);
  if (refusal !== undefined) return refusal;
  if (isUnchanged(cell.tenant, after, command)) return [];
  const before = cell.tenant?.settings ?? null;
  return [{ type: 'TenantChanged', actor: command.actor, owner: command.source, before, after }];
}

function changeKey(cell: Cell, { name, settings }: ChangeOf<'key'>, command: Configure): EventsOrRefusal {
  const current = cell.keys.get(name);
  const refusal = checkOwner(current, command);
  if (refusal !== undefined) return refusal;
  if (settings !== null && cell.tenant === undefined) return 'not_found';
  if (settings !== null && current === undefined && cell.keys.size >= MAX_KEYS) return 'overloaded';
  // A revoked key stays revoked while the file still gives it any of the same secrets.
  const old = current?.settings.revoked ? current.settings.secrets : undefined;
  const keepsSecret =
    old?.length === 0 || old?.some(({ hash }) => settings?.secrets.some((each) => each.hash === hash));
  const after = settings !== null && keepsSecret ? { ...settings, revoked: true } : settings;
  return isUnchanged(current, after, command) ? [] : [keyChanged(cell, name, after, command)];
}

function revokeKey(cell: Cell, { name }: ChangeOf<'revoke'>, command: Configure): EventsOrRefusal {
  const settings = cell.keys.get(name)?.settings;
  if (settings === undefined) return 'not_found';
  return settings.revoked ? [] : [keyChanged(cell, name, { ...settings, revoked: true }, command)];
}

function changePrices(cell: Cell, { prices }: ChangeOf<'prices'>, { actor, ifVersion }: Configure): EventsOrRefusal {
  if (ifVersion !== undefined && ifVersion !== (cell.prices?.version ?? 0)) return 'conflict';
  if (prices.packed === cell.prices?.packed) return [];
  return [{ type: 'PricesChanged', actor, before: cell.prices?.summary ?? null, after: prices.summary }];
}

function decideChange(cell: Cell, command: Configure): EventsOrRefusal {
  const { change, actor } = command;
  switch (change.kind) {
    case 'tenant':
      return changeTenant(cell, change, command);
    case 'key':
      return changeKey(cell, change, command);
    case 'revoke':
      return revokeKey(cell, change, command);
    case 'prices':
      return changePrices(cell, change, command);
    case 'zone':
      return change.zone.name === cell.zone?.name ? [] : 'conflict';
    case 'organisation': {
      const before = cell.organisation?.settings ?? null;
      const after = change.settings;
      return isSame(before, after) ? [] : [{ type: 'OrganisationChanged', actor, before, after }];
    }
    case 'breaker': {
      const before = cell.breaker?.settings ?? null;
      const after = change.settings;
      return isSame(before, after) ? [] : [{ type: 'BreakerChanged', actor, before, after }];
    }
  }
}

export function decideConfigure(cell: Cell, command: Configure, now: number, rules: Rules): Decision {
  const repeat = replyToRepeat(cell, command, now);
  if (repeat !== undefined) return repeat;
  const { revision = cell.revision } = command;
  if (revision < cell.revision) return refused({ code: 'stale_revision' });
  const result = decideChange(cell, command);
  if (typeof result === 'string') return refused({ code: result });
  const zone = 'zone' in command.change ? command.change.zone : undefined;
  if (zone !== undefined && isNewerZone(zone, cell.zone, now, rules)) result.unshift({ type: 'ZoneExtended', zone });
  return revision > cell.revision ? done({ type: 'RevisionRaised', revision }, ...result) : done(...result);
}
