import { randomBytes, randomUUID } from 'node:crypto';
import { OperatorError } from '../base/errors.ts';
import { RULES_VERSION } from '../contracts/rules.ts';
import { DEFAULT_PARTITIONS, type Installation, type Topic } from './log.ts';

/** The version of the layout of records, in either kind of log. */
const FORMAT_VERSION = 1;

export const MAX_PARTITIONS = 1024;

export const TOPICS: readonly Topic[] = ['commands', 'events', 'replies', 'directory', 'snapshots'];

export interface InstallationOptions {
  /** A new log gets this many partitions. An existing log with another count is refused. */
  partitions?: number | undefined;
  /** Seeds a new log, when history moves. An existing log keeps its own. */
  installation?: Installation | undefined;
}

export function partitionCountOf(topic: Topic, installation: Installation): number {
  return topic === 'directory' ? 1 : installation.partitions;
}

export function proposeInstallation(options: InstallationOptions): Installation {
  const proposed = options.installation ?? {
    logId: randomUUID(),
    partitions: options.partitions ?? DEFAULT_PARTITIONS,
    epoch: 1,
    rules: RULES_VERSION,
    digestKey: { id: randomBytes(4).toString('hex'), secret: randomBytes(32).toString('base64url') },
  };
  if (!Number.isInteger(proposed.partitions) || proposed.partitions < 1 || proposed.partitions > MAX_PARTITIONS) {
    throw new OperatorError(`A log has 1 to ${MAX_PARTITIONS} partitions, not ${proposed.partitions}`);
  }
  return proposed;
}

export function encodeInstallation(installation: Installation): string {
  return JSON.stringify({ format: FORMAT_VERSION, installation });
}

/** `place` names the log in errors, which never quote the record: it holds the digest key. */
export function decodeInstallation(text: string, place: string, options: InstallationOptions): Installation {
  const { format, installation } = parseRecord(text);
  if (typeof format === 'number' && format !== FORMAT_VERSION) {
    throw new OperatorError(
      `${place} has format ${format}, and this build reads format ${FORMAT_VERSION}. Run the Tollgate version that wrote it, or a later one`,
    );
  }
  if (typeof installation?.logId !== 'string' || typeof installation.digestKey?.secret !== 'string') {
    throw new OperatorError(`${place} does not start with a Tollgate installation record`);
  }
  if (options.partitions !== undefined && options.partitions !== installation.partitions) {
    throw new OperatorError(
      `${place} was made with ${installation.partitions} partitions, not ${options.partitions}. The count cannot change: ask for ${installation.partitions}, or for none`,
    );
  }
  return installation;
}

function parseRecord(text: string): { format?: unknown; installation?: Installation } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
