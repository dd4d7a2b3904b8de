import type { EventRecord } from '../../packages/contracts/events.ts';
import type { WitnessedCall } from './workload.ts';

const minuteOf = (time: number): number => Math.floor(time / 60_000);

/** What befell a seed's streams, which shows that the checks had something to check. */
export function countStreams(records: EventRecord[], calls: WitnessedCall[]): Record<string, number> {
  const counts: Record<string, number> = {};
  const count = (name: string): void => {
    counts[name] = (counts[name] ?? 0) + 1;
  };
  const admittedAt = new Map<string, number>();
  for (const { events, command, now, cell } of records) {
    const event = events.at(-1);
    if (event.type === 'Reserved') admittedAt.set(command.id, now);
    if (event.type !== 'Extended' || event.heldMicros === undefined) continue;
    count(cell === 'organisation' ? "slices of the organisation's" : "slices of a tenant's");
    if (minuteOf(now) > minuteOf(admittedAt.get(command.id))) count('slices after the window');
  }
  for (const { stream, isOver } of calls) {
    if (stream !== undefined) count(stream.provider.cause ?? (isOver ? 'finished' : 'killed'));
  }
  return counts;
}
