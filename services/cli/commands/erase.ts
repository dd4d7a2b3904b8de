import { type Command, Option } from 'commander';
import type { Erasure } from '../../../packages/features/policy/retention/erase.ts';
import { AdminClient, type AdminOptions, withAdminOptions } from '../admin-client.ts';

interface EraseOptions extends AdminOptions {
  format: 'text' | 'json';
}

export function register(program: Command): void {
  const command = program
    .command('erase')
    .description("remove a user's stored content, cache entries and id mapping")
    .argument('<tenant>', "the tenant's name")
    .argument('<user>', "the user's id as callers send it, or its digest")
    .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'));
  withAdminOptions(command).action(erase);
}

function describe({ tenant, digest, contents, cacheEntries, files, batchLines, mappings }: Erasure): string {
  const counts = `stored requests ${contents}, cache entries ${cacheEntries}, id mappings ${mappings}, files ${files}, lines of batches ${batchLines}`;
  return `Erased the user ${digest} of "${tenant}": ${counts}.`;
}

async function erase(tenant: string, user: string, options: EraseOptions): Promise<void> {
  const client = await AdminClient.connect(options);
  const erasure = await client.json<Erasure & { userIds: string }>('/admin/erasures', { body: { tenant, user } });
  process.stdout.write(`${options.format === 'json' ? JSON.stringify(erasure) : describe(erasure)}\n`);
  if (erasure.userIds === 'digest') return;
  console.error(
    `Warning: "${tenant}" logs user ids as they are sent, so the id stays in the event log and the ledger.`,
  );
}
