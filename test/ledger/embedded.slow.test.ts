import { existsSync } from 'node:fs';
import { cp, readFile, rename, rm, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openLedger } from '../../packages/ledger/index.ts';
import { startProjector } from '../../services/projector/index.ts';
import { ENGINE_ARGS } from '../support/engine.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { canLimitFiles } from '../support/tiers.ts';
import { until } from '../support/waiting.ts';
import { openBooks, recordingLogger } from './books.ts';
import { callAt } from './history.ts';
import { copyPreparedLedger } from './prepared.ts';

/** Most of these wait for PGlite's first start, which a busy machine stretches. */
const FIRST_START_MS = 120_000;
vi.setConfig({ testTimeout: 2 * FIRST_START_MS });

const LEDGER_MODULE = new URL('../../dist/packages/ledger/index.js', import.meta.url);

/** Commits numbered rows until it is killed, and prints each number. */
const WRITER = `
  const { openLedger } = await import(${JSON.stringify(LEDGER_MODULE)});
  const { sql } = await openLedger({ dataDir: process.argv[1], logId: 'log', logger: console });
  await sql.query('CREATE TABLE numbers (number integer PRIMARY KEY)');
  for (let number = 1; number < 1e6; number++) {
    await sql.query('INSERT INTO numbers VALUES ($1)', [number]);
    console.log(number);
  }`;

/** Fills the disk just before a commit, and leaves it full for one more opening. A limit on files stands in for it. */
const CRAMPED_WRITER = `
  const { execFileSync } = await import('node:child_process');
  const { openLedger } = await import(${JSON.stringify(LEDGER_MODULE)});
  const open = () => openLedger({ dataDir: process.argv[1], logId: 'log', logger: console });
  const print = (error) => console.log(error.message);
  const first = await open();
  await first.sql.query('CREATE TABLE numbers AS SELECT 1 AS number');
  await first.sql
    .transaction(async (transaction) => {
      await transaction.query('INSERT INTO numbers VALUES (2)');
      execFileSync('prlimit', ['--fsize=8192:', '--pid=' + process.pid]);
    })
    .catch(print);
  await first.close();
  const second = await open();
  await second.sql.query('SELECT 1').catch(print);
  await second.close();`;

const CRAMPED_FIRST_START = `
  const { execFileSync } = await import('node:child_process');
  const { openLedger } = await import(${JSON.stringify(LEDGER_MODULE)});
  execFileSync('prlimit', ['--fsize=0:', '--pid=' + process.pid]);
  await openLedger({ dataDir: process.argv[1], logId: 'log', logger: { error: ({ cause }) => console.log(cause) } });`;

const canFillDisk = canLimitFiles('The embedded ledger on a full disk');

function startWriter(script: string, dataDir: string) {
  return startProcess(process.execPath, [...ENGINE_ARGS, '--input-type=module', '-e', script, dataDir]);
}

async function killWriter(dataDir: string, when: (output: string) => boolean, script = WRITER): Promise<string> {
  const writer = startWriter(script, dataDir);
  await until('the moment to kill', () => when(writer.stdout()), FIRST_START_MS);
  writer.child.kill('SIGKILL');
  return (await writer.finished).stdout;
}

async function queryOnce(dataDir: string, text: string, logId = 'log') {
  const logger = recordingLogger();
  const ledger = await openLedger({ dataDir, logId, logger });
  await until('the ledger to open', () => ledger.ready || logger.errors.length > 0, FIRST_START_MS);
  const rows = await ledger.sql.query(text).finally(() => ledger.close());
  return { rows, errors: logger.errors };
}

async function openEmptyLedger() {
  const dataDir = tempFolder();
  await copyPreparedLedger(dataDir);
  const ledger = await openLedger({ dataDir, logId: 'log', logger: recordingLogger() });
  onTestFinished(() => ledger.close());
  return ledger;
}

async function readWhenOpen({ sql }) {
  await until('the ledger to open again', () => sql.query('SELECT 1').catch(() => false), FIRST_START_MS);
  return sql.query('SELECT number FROM numbers');
}

it('keeps what was committed before kill -9, and still refuses another log', async () => {
  const dataDir = tempFolder();
  await copyPreparedLedger(dataDir);
  const printed = await killWriter(dataDir, (output) => output.includes('\n200\n'));
  const { rows, errors } = await queryOnce(dataDir, 'SELECT count(*), max(number) FROM numbers');
  expect(errors).toEqual([]);
  expect(rows[0].count).toBe(rows[0].max);
  expect(rows[0].count).toBeGreaterThanOrEqual(printed.trim().split('\n').length);
  await expect(queryOnce(dataDir, 'SELECT 1', 'another')).rejects.toThrow('made from the log log');
});

it('starts after kill -9 in the middle of its first start', async () => {
  const dataDir = tempFolder();
  await killWriter(dataDir, () => existsSync(join(dataDir, 'ledger', 'pgdata', 'PG_VERSION')));
  expect((await queryOnce(dataDir, 'SELECT count(*) FROM tollgate_calls')).rows).toEqual([{ count: 0 }]);
});

it.runIf(canFillDisk)('fails a commit on a full disk, and opens whole when there is room', async () => {
  const dataDir = tempFolder();
  await copyPreparedLedger(dataDir);
  const { stdout } = await startWriter(CRAMPED_WRITER, dataDir).finished;
  expect(stdout.trim().split('\n')).toEqual([
    expect.stringMatching(/^The ledger is unavailable: could not write to log file .*File too large$/),
    expect.stringMatching(/^The ledger is unavailable: could not write .*File too large$/),
  ]);
  expect(await queryOnce(dataDir, 'SELECT number FROM numbers')).toEqual({ rows: [{ number: 1 }], errors: [] });
});

it.runIf(canFillDisk)('says that the disk is full at its first start', async () => {
  const printed = await killWriter(tempFolder(), (output) => output.includes('\n'), CRAMPED_FIRST_START);
  expect(printed).toBe('its disk is full\n');
});

it('is not set aside, however often it meets a disk quota', async () => {
  const ledger = await openEmptyLedger();
  const failure = `DO $$ BEGIN RAISE internal_error USING MESSAGE = 'could not extend file: Quota exceeded'; END $$`;
  await ledger.sql.query('CREATE TABLE numbers AS SELECT 1 AS number');
  for (let life = 1; life <= 3; life++) {
    await expect(ledger.sql.query(failure)).rejects.toThrow('Quota exceeded');
    expect(await readWhenOpen(ledger)).toEqual([{ number: 1 }]);
  }
});

it.each([
  ['a fatal error', 'COPY numbers FROM STDIN', 'protocol synchronization was lost'],
  ['a trap', 'SELECT read_at(-8)', 'PostgreSQL crashed: memory access out of bounds'],
])('names %s that ends PostgreSQL, and starts it again', async (_, statement, cause) => {
  const ledger = await openEmptyLedger();
  await ledger.sql.query('CREATE TABLE numbers AS SELECT 1 AS number');
  await ledger.sql.query("CREATE FUNCTION read_at(integer) RETURNS text LANGUAGE internal AS 'textout'");
  await expect(ledger.sql.query(statement)).rejects.toThrow(cause);
  expect(await readWhenOpen(ledger)).toEqual([{ number: 1 }]);
});

it("goes on after an error that quotes text like PostgreSQL's report of a crash", async () => {
  const ledger = await openEmptyLedger();
  await expect(ledger.sql.query('SELECT $1::integer', ['\nXX001 PANIC:  forged'])).rejects.toThrow('invalid input');
  expect(await ledger.sql.query('SELECT 1 AS number')).toEqual([{ number: 1 }]);
});

const DAMAGE = {
  'a table that was cut short': (folder: string, table: string) => truncate(join(folder, 'pgdata', table)),
  'a control file with changed bytes': (folder: string) =>
    writeFile(join(folder, 'pgdata', 'global', 'pg_control'), 'x'.repeat(100), { flag: 'r+' }),
  'a table with changed bytes': async (folder: string, table: string) => {
    const bytes = await readFile(join(folder, 'pgdata', table));
    await writeFile(join(folder, 'pgdata', table), bytes.fill(7, 8_000, 8_100));
  },
  'a copy that was made while it ran': async (folder: string) => {
    await rm(folder, { recursive: true });
    await rename(`${folder}.copy`, folder);
  },
};

it.each(Object.keys(DAMAGE))('sets aside %s, and rebuilds from the log', async (damage) => {
  const books = await openBooks('PGlite');
  const folder = join(books.dataDir, 'ledger');
  books.histories[0].settle(callAt(1e12), callAt(1e12));
  await books.publish();
  const before = await books.json('/admin/calls');
  const [{ table }] = await books.ledger.sql.query("SELECT pg_relation_filepath('ledger_entries') AS table");
  await cp(folder, `${folder}.copy`, { recursive: true });
  await books.projector.stop();
  await books.ledger.close();

  await DAMAGE[damage](folder, table);
  const ledger = await openLedger({ ...books, logId: books.log.installation.logId });
  const projector = await startProjector({ ...books, ledger });
  const ids = await until(
    'the rebuilt rows',
    async () => {
      const rows = await ledger.sql.query('SELECT id FROM tollgate_calls ORDER BY id').catch(() => []);
      return rows.length > 0 && rows.map((row) => row.id);
    },
    FIRST_START_MS,
  );
  expect(ids).toEqual(before.data.map((call) => call.id).sort());
  expect(books.logger.errors).toContainEqual(expect.stringContaining('it was set aside'));
  expect(existsSync(`${folder}.damaged`)).toBe(true);
  await projector.stop();
  await ledger.close();
  await books.log.close();
});
