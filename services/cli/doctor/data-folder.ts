import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { logFileOf, requireIntact } from '../../../packages/log/embedded/log-file.ts';
import { refuseIfRetired, retirementOf } from '../../../packages/log/embedded/retirement.ts';
import { type Finding, fail, ok, warn } from './findings.ts';

const MEGABYTE = 1024 * 1024;
const LOW_SPACE_MEGABYTES = 1_024;
const NO_SPACE_MEGABYTES = 64;
const OTHERS_MAY_READ = 0o004;

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK | constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function* placeFindings(folder: string): Iterable<Finding> {
  const place = nearestExisting(folder);
  const stats = statSync(place);
  if (!stats.isDirectory()) return yield fail(`${place} is a file. Choose a folder with --data-dir`);
  if (!isWritable(place)) return yield fail(`This user cannot write to ${place}. Change its owner, or use --data-dir`);
  const { bavail, bsize } = statfsSync(place);
  const freeMegabytes = Math.floor((bavail * bsize) / MEGABYTE);
  const state = `${folder} ${place === folder ? 'is writable' : 'can be made'}, with ${freeMegabytes} MB free`;
  if (freeMegabytes >= LOW_SPACE_MEGABYTES) yield ok(state);
  else yield (freeMegabytes < NO_SPACE_MEGABYTES ? fail : warn)(`${state}. Make room: a full disk stops all calls`);
  if (place === folder && stats.mode & OTHERS_MAY_READ && process.platform !== 'win32')
    yield warn(`Every user can look into ${folder}, which holds keys. Run: chmod 700 ${folder}`);
}

/** Leaves the folder's lock alone, so that it can run beside the gateway. */
export async function checkDataFolder(dataDir: string, env: NodeJS.ProcessEnv): Promise<Finding[]> {
  const folder = resolve(dataDir);
  const hasLog = existsSync(logFileOf(folder));
  const usesKafka = Boolean(env.TOLLGATE_KAFKA_BROKERS);
  const isNeeded = !(usesKafka && env.TOLLGATE_DATABASE_URL && env.TOLLGATE_ADMIN_KEY);
  const findings = isNeeded ? [...placeFindings(folder)] : [ok('Not needed with Kafka, PostgreSQL and an admin key')];
  if (hasLog && !usesKafka) {
    refuseIfRetired(folder);
    requireIntact(folder);
  } else if (hasLog && retirementOf(folder) === undefined) {
    findings.push(warn(`The embedded log in ${folder} is not read on Kafka. "tollgate move" carries its history over`));
  }
  return findings;
}
