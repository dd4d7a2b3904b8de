/** Reads a gateway's audit trail, and has it checked by the build's own verifier and by an auditor's. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Json } from '../support/json.ts';
import { tempFolder } from '../support/processes.ts';
import { runPython } from '../support/python.ts';
import { type Build, outputOf, type Server } from './builds.ts';

const CHECKER = fileURLToPath(new URL('../python/check_export.py', import.meta.url));

export interface AuditTrail {
  checkpointFile: string;
  exportFile: string;
  /** The export's lines after its first. */
  lines: string[];
  records: Json[];
}

export async function exportTrail(server: Server): Promise<AuditTrail> {
  const folder = tempFolder();
  const checkpointFile = join(folder, 'checkpoint');
  const exportFile = join(folder, 'events.jsonl');
  writeFileSync(checkpointFile, await outputOf(server.run(['audit', 'checkpoint'])));
  const text = await outputOf(server.run(['audit', 'export']));
  writeFileSync(exportFile, text);
  const lines = text.trimEnd().split('\n').slice(1);
  return { checkpointFile, exportFile, lines, records: lines.map((line) => JSON.parse(line)) };
}

/** Fails unless the export is sound and holds the checkpoint of `earlier`. */
export function verifyTrail(build: Build, trail: AuditTrail, earlier = trail): Promise<string> {
  return outputOf(build.run(['audit', 'verify', trail.exportFile, '--checkpoint', earlier.checkpointFile]));
}

/** Each tenant's spend according to the Python checker, which shares no code with the gateway. */
export async function auditedSpend(trail: AuditTrail, earlier: AuditTrail): Promise<Record<string, number>> {
  return JSON.parse(await runPython([CHECKER, trail.exportFile, earlier.checkpointFile]));
}

export async function spendByTenant(server: Server): Promise<Record<string, number>> {
  return Object.fromEntries((await server.spend({ by: 'tenant' })).map((row) => [row.tenant, row.costMicros]));
}
