import type { StoredFile } from './store.ts';

function seconds(time: Date): number {
  return Math.floor(+time / 1_000);
}

/** A stored file as OpenAI would describe it. */
export function viewOf({ id, purpose, filename, bytes, createdAt, expiresAt }: StoredFile): object {
  return {
    object: 'file',
    id,
    purpose,
    filename,
    bytes,
    created_at: seconds(createdAt),
    expires_at: seconds(expiresAt),
    status: 'processed',
    status_details: null,
  };
}
