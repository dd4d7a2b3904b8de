import type { Batch } from '../batch.ts';
import type { StoredFiles } from '../files/store.ts';
import type { BatchForm } from './form.ts';
import { erased, interrupted, revoked } from './line-errors.ts';
import type { Progress } from './progress.ts';
import type { FinalLine, Results } from './results.ts';

const NEWLINE = Buffer.from('\n');

export interface FinalBatch {
  batch: Batch;
  form: BatchForm;
  progress: Progress;
  results: Results;
}

function standInFor({ batch, form, progress: { stopReason } }: FinalBatch, line: FinalLine): string {
  if (line.wasStarted || stopReason === null) return form.failed(batch, line, line.isErased ? erased() : interrupted());
  return stopReason === 'revoked' ? form.failed(batch, line, revoked()) : form.skipped(batch, line, stopReason);
}

async function* contentOf(final: FinalBatch, isSuccess: boolean | undefined): AsyncIterable<Buffer> {
  for await (const line of final.results.lines(isSuccess)) {
    yield line.text ?? Buffer.from(standInFor(final, line));
    yield NEWLINE;
  }
}

/** Gives every line exactly one result, in the order of the input. A file that is already whole stays as it is. */
export async function writeResultFiles(files: StoredFiles, final: FinalBatch): Promise<void> {
  const { batch, form, progress } = final;
  const lifeMs = batch.outputExpiresAfterSeconds && batch.outputExpiresAfterSeconds * 1_000;
  for (const { id, filename, isSuccess } of form.files(batch, progress))
    await files.save(batch.tenant, { id, filename, purpose: 'batch_output', lifeMs }, contentOf(final, isSuccess));
}
