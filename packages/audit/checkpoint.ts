import { z } from 'zod';
import { OperatorError } from '../base/errors.ts';
import { readTextFile } from '../base/text-file.ts';
import type { Checkpoint } from '../contracts/events.ts';

const checkpointSchema = z.object({
  checkpoint: z.literal(1),
  logId: z.string(),
  heads: z
    .array(z.object({ partition: z.int(), seq: z.int().min(0), hash: z.string() }))
    .refine((heads) => heads.every(({ partition }, index) => partition === index)),
  hash: z.string(),
});

export function parseCheckpoint(text: string): Checkpoint | undefined {
  try {
    return checkpointSchema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** The checkpoint's own hash is not checked, because the file may have been reformatted and only its heads matter. */
export function readCheckpoint(path: string): Checkpoint {
  const checkpoint = parseCheckpoint(readTextFile(path));
  if (checkpoint !== undefined) return checkpoint;
  throw new OperatorError(`${path}: is not a checkpoint, as "tollgate audit checkpoint" prints one`);
}

export function countCheckpointRecords({ heads }: Checkpoint): number {
  return heads.reduce((sum, { seq }) => sum + seq, 0);
}
