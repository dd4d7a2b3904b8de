import type { CallStatus } from '../../../../packages/contracts/calls.ts';
import type { Call } from '../../../../packages/ledger/reports/call-row.ts';
import { badge, type Tone } from '../ui/controls.ts';

export const STATUSES: Record<CallStatus, [label: string, tone: Tone]> = {
  ok: ['OK', 'good'],
  cached: ['Cached', 'info'],
  failed: ['Failed', 'bad'],
  refused: ['Refused', 'warn'],
  aborted: ['Aborted', 'plain'],
  unconfirmed: ['Unconfirmed', 'warn'],
};

export function statusBadge({ status }: Call): HTMLElement {
  return badge(...STATUSES[status]);
}

export function targetOf({ provider, providerModel }: Call): string | null {
  return provider && `${provider}/${providerModel}`;
}
