/** What differs between the two vendors' batch APIs, as a local batch imitates them. */
import type { CallError } from '../../../base/errors.ts';
import type { Bytes } from '../../../dialects/wire.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { Batch, BatchObject } from '../batch.ts';
import type { Progress } from './progress.ts';

/** Both vendors give a batch this long. */
export const BATCH_WINDOW_MS = 86_400_000;

export interface LineName {
  index: number;
  customId: string;
}

export interface ResultFile {
  id: string;
  filename: string;
  /** It has only the lines that did, or did not, succeed. */
  isSuccess?: boolean;
}

export interface BatchForm {
  view(batch: Batch, progress: Progress, call: RouteCall): BatchObject;
  /** The files of a batch that has been finalized. */
  files(batch: Batch, progress: Progress): ResultFile[];
  /** These three write a line of such a file. */
  answered(batch: Batch, line: LineName, status: number, body: Bytes): string;
  failed(batch: Batch, line: LineName, error: CallError): string;
  skipped(batch: Batch, line: LineName, reason: 'cancelled' | 'expired'): string;
}

/** The ledger's rows of a line have this id, so they name its batch. */
export function requestIdOf(batch: Batch, { index }: LineName): string {
  return `${batch.id}-${index}`;
}
