import type { Tags } from '../../base/text.ts';
import type { CallStatus } from '../../contracts/calls.ts';
import type { Rates } from '../../contracts/usage.ts';

/** One row of `/admin/calls`. */
export interface Call {
  id: string;
  requestId: string;
  at: string;
  tenant: string;
  key: string;
  user: string | null;
  session: string | null;
  run: string | null;
  tags: Tags;
  model: string | null;
  provider: string | null;
  providerModel: string | null;
  providerRequestId: string | null;
  status: CallStatus;
  errorCode: string | null;
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  reasoningTokens: number;
  rates: Rates | null;
  costMicros: number;
  estimated: boolean;
  wouldRefuse: boolean;
  requestDigest: string | null;
  overrun: boolean;
  limitId: string | null;
  step: string | null;
  reportedModel: string | null;
  serviceTierAsked: string | null;
  serviceTier: string | null;
  latencyMs: number | null;
  savedMicros: number;
  replayedTokens: number;
}
