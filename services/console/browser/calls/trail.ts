import type { Call, CallLine } from '../../../../packages/ledger/reports/call-row.ts';
import { getAll } from '../api.ts';
import { box, type Child, h } from '../dom.ts';
import { capitalised, count, duration, exactMoney, moment } from '../format.ts';
import { badge, facts } from '../ui/controls.ts';
import { openDialog } from '../ui/dialog.ts';
import { loading } from '../ui/loading.ts';
import { statusBadge, targetOf } from './status.ts';

interface ToolNote {
  at: string;
  kind: string;
  details: { tool: string; idempotencyKey: string; outcome?: string; latencyMs?: number };
}

function code(text: string | null): Child {
  return text && h('code', {}, text);
}

function step(title: string, mark: Child, offsetMs: number, details: HTMLElement): HTMLElement {
  return h('li', {}, h('header', {}, h('h4', {}, title), mark, h('small', {}, `+${duration(offsetMs)}`)), details);
}

function tokens(total: number, parts: Record<string, number>): Child {
  const named = Object.entries(parts).flatMap(([name, part]) => (part > 0 ? `${count(part)} ${name}` : []));
  return total > 0 && `${count(total)}${named.length > 0 ? ` (${named.join(', ')})` : ''}`;
}

function line({ meter, quantity, costMicros }: CallLine): HTMLElement {
  return h('div', {}, code(meter), ` × ${count(quantity)}: ${exactMoney(costMicros)}`);
}

function attempt(call: Call, offsetMs: number): HTMLElement {
  const { rates, costMicros, savedMicros, latencyMs, cacheReadTokens, cacheWriteTokens } = call;
  const marks = [
    statusBadge(call),
    call.estimated && badge('Estimated', 'warn'),
    call.unpriced.length > 0 && badge('Partly unpriced', 'warn'),
    call.overrun && badge('Over its hold', 'bad'),
    call.wouldRefuse && badge('Would be refused', 'warn'),
  ];
  const details = facts([
    ['Step', call.step],
    ['Error', code(call.errorCode)],
    ['More like it', call.repeats > 0 && count(call.repeats)],
    ['Limit', code(call.limitId)],
    ['Cost', costMicros > 0 && exactMoney(costMicros)],
    ['Charged for', call.lines.length > 0 && call.lines.map(line)],
    ['Has no price', call.unpriced.join(', ')],
    ['Saved', savedMicros > 0 && exactMoney(savedMicros)],
    ['Latency', latencyMs !== null && duration(latencyMs)],
    ['Input tokens', tokens(call.inputTokens, { 'read from cache': cacheReadTokens, cached: cacheWriteTokens })],
    ['Output tokens', tokens(call.outputTokens, { reasoning: call.reasoningTokens })],
    [
      'Price per million',
      rates &&
        call.inputTokens + call.outputTokens > 0 &&
        rates.input + rates.output > 0 &&
        `$${rates.input} in, $${rates.output} out`,
    ],
    ['Service tier', call.serviceTier],
    ['Reported model', call.reportedModel],
    ['Provider’s id', code(call.providerRequestId)],
  ]);
  return step(targetOf(call) ?? call.model ?? 'Gateway', marks, offsetMs, details);
}

/** A run is noted when it starts and again when it ends. Without an end, it still runs or its gateway died. */
function toolRun({ details: { tool, idempotencyKey } }: ToolNote, notes: ToolNote[], offsetMs: number): HTMLElement {
  const end = notes.find(({ kind, details }) => kind === 'tool_run' && details.idempotencyKey === idempotencyKey);
  const { outcome = 'no_outcome_yet', latencyMs } = end?.details ?? {};
  const mark = outcome === 'ok' ? badge('OK', 'good') : badge(capitalised(outcome.replaceAll('_', ' ')), 'warn');
  const listed = facts([
    ['Latency', latencyMs !== undefined && duration(latencyMs)],
    ['Idempotency key', code(idempotencyKey)],
  ]);
  return step(`Tool ${tool}`, mark, offsetMs, listed);
}

function summary(call: Call, calls: Call[]): HTMLElement {
  const tags = Object.entries(call.tags).map(([name, value]) => h('span', { class: 'tag' }, `${name}=${value}`));
  return facts([
    ['Request', code(call.requestId)],
    ['Admitted', moment((calls[0] ?? call).at)],
    ['Total cost', h('b', {}, exactMoney(calls.reduce((total, { costMicros }) => total + costMicros, 0)))],
    ['Alias', call.model],
    ['Tenant and key', `${call.tenant} / ${call.key}`],
    ['User', call.user],
    ['Client', call.client],
    ['Session', call.session],
    ['Run', call.run],
    ['Tags', tags.length > 0 && box('chips', tags)],
  ]);
}

/** The rows of a vendor's batch share its id, and theirs end in the number of a hold or a line. */
function isOfVendorBatch({ id }: Call): boolean {
  return /\.\d+$/.test(id);
}

async function trailOf(call: Call): Promise<Child> {
  const request = { tenant: call.tenant, requestId: call.requestId };
  // A batch may have 100,000 rows, each of which is a request of its own.
  const calls = isOfVendorBatch(call) ? [call] : await getAll<Call>('calls', request);
  const from = (calls[0] ?? call).at;
  const notes = await getAll<ToolNote>('notes', { ...request, from, kind: ['tool_started', 'tool_run'] });
  const steps = [...calls, ...notes.filter(({ kind }) => kind === 'tool_started')]
    .map((entry) => ({ entry, offsetMs: Date.parse(entry.at) - Date.parse(from) }))
    .sort((one, other) => one.offsetMs - other.offsetMs)
    .map(({ entry, offsetMs }) => ('details' in entry ? toolRun(entry, notes, offsetMs) : attempt(entry, offsetMs)));
  return [summary(call, calls), h('h3', {}, 'Trail'), h('ol', { class: 'trail' }, steps)];
}

/** All that happened for the call's request: each attempt and each tool run, in order. */
export function openTrail(call: Call): void {
  const drawer = openDialog(
    'Request',
    'drawer',
    loading(() => trailOf(call)),
  );
  // A click on the backdrop counts as one on the dialog itself.
  drawer.addEventListener('click', ({ target }) => target === drawer && drawer.close());
}
