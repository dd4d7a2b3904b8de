import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { open as openDatabase } from 'lmdb';
import { describe, expect, it } from 'vitest';
import { startProcess, tempFolder } from '../../../test/support/processes.ts';
import { numbered, readAll, recordingLogger, watch } from '../../../test/support/services-log.ts';
import { canLimitFiles } from '../../../test/support/tiers.ts';
import { until } from '../../../test/support/waiting.ts';
import { OperatorError } from '../../base/errors.ts';
import { MissingOffsetError } from '../log.ts';
import { openEmbeddedLog } from './index.ts';

const open = (dataDir) => openEmbeddedLog({ dataDir, partitions: 2, logger: recordingLogger() });

/** Runs a script that has `log` open on the folder, after a shell command that may set limits. */
function inAnotherProcess(dataDir, script, limits = 'true') {
  const program = `
    import { openEmbeddedLog } from '${new URL('../../../dist/packages/log/embedded/index.js', import.meta.url)}';
    const say = (_, message) => console.error(message);
    const log = await openEmbeddedLog({ dataDir: process.argv[1], partitions: 2, logger: { info: say, warn: say } });
    ${script}`;
  const node = [process.execPath, '--input-type=module', '-e', program, dataDir];
  return startProcess('sh', ['-c', `${limits}; exec "$@"`, 'sh', ...node]);
}

describe('the data folder', () => {
  it('is private, even if it was not before', async () => {
    const dataDir = join(tempFolder(), 'with.dot and space');
    mkdirSync(dataDir, { mode: 0o755 });
    await (await open(dataDir)).close();
    expect(statSync(dataDir).mode & 0o777).toBe(0o700);
  });

  it('is refused when it is a file', async () => {
    const dataDir = join(tempFolder(), 'file');
    writeFileSync(dataDir, '');
    await expect(open(dataDir)).rejects.toThrow(`The log in ${dataDir} cannot be used: EEXIST`);
  });

  it('is locked against a second process, and free with everything acknowledged after kill -9', async () => {
    const dataDir = tempFolder();
    const owner = inAnotherProcess(
      dataDir,
      `for (let count = 0; count < 100000; count++) {
        console.log((await log.append('events', 0, [{ key: 'key', value: String(count) }])).offset);
      }`,
    );
    await until('some appends', () => owner.stdout().includes('\n20\n'));
    const refusal = await open(dataDir).catch((error) => error);
    expect(refusal).toBeInstanceOf(OperatorError);
    expect(refusal.message).toContain(`${dataDir} is in use by another Tollgate process (pid ${owner.child.pid})`);

    owner.child.kill('SIGKILL');
    const acknowledged = (await owner.finished).stdout.trim().split('\n').length;
    const log = await open(dataDir);
    const records = await readAll(log, 'events', 0);
    expect(records.length).toBeGreaterThanOrEqual(acknowledged);
    expect(records).toMatchObject(numbered(records.length));
    await log.close();
  });

  it('goes to exactly one of several processes that start together', async () => {
    const dataDir = tempFolder();
    const rivals = [1, 2, 3].map(() => inAnotherProcess(dataDir, `console.log('mine')`));
    await until('each to know', () => rivals.every((rival) => rival.stdout() || /in use/.test(rival.stderr())));
    expect(rivals.filter((rival) => rival.stdout() !== '')).toHaveLength(1);
    for (const rival of rivals) rival.child.kill('SIGKILL');
  });

  it('is refused when a later version wrote it', async () => {
    const dataDir = tempFolder();
    const database = openDatabase({ path: join(dataDir, 'log.mdb'), encoding: 'string' });
    await database.put('installation', '{"format":2}');
    await database.close();
    await expect(open(dataDir)).rejects.toThrow(/has format 2, and this build reads format 1/);
  });

  it.each([
    ['text', () => 'not a database'.repeat(2000)],
    ['a few bytes', () => 'short'],
  ])('is refused when its log is %s', async (_, contents) => {
    const dataDir = tempFolder();
    writeFileSync(join(dataDir, 'log.mdb'), contents());
    const { code, stderr } = await inAnotherProcess(dataDir, 'await log.close()').finished;
    expect(stderr).toContain(`The log in ${dataDir} is damaged`);
    expect(code).toBe(1);
  });

  it('is opened when its log lacks only pages that are not in use', async () => {
    const dataDir = tempFolder();
    const first = await open(dataDir);
    await first.append('events', 0, numbered(3)).finally(() => first.close());
    const bytes = readFileSync(join(dataDir, 'log.mdb'));
    // Each of the two headers holds the size of a page at byte 48, and the last page's number at byte 144.
    const pageBytes = bytes.readUInt32LE(48);
    for (const header of [0, pageBytes]) bytes.writeUInt32LE(bytes.length / pageBytes + 2, header + 144);
    writeFileSync(join(dataDir, 'log.mdb'), bytes);
    const second = await open(dataDir);
    expect(await readAll(second, 'events', 0).finally(() => second.close())).toMatchObject(numbered(3));
  });
});

describe('trimming', () => {
  it('moves the start, even into the middle of an append, and touches no other partition', async () => {
    const log = await open(tempFolder());
    await Promise.all([0, 1].map((partition) => log.append('commands', partition, numbered(5))));
    await log.trim('commands', 0, 3);
    await log.trim('commands', 0, 1);
    expect(await log.bounds('commands', 0)).toEqual({ start: 3, end: 5 });
    expect(await readAll(log, 'commands', 0, 3)).toMatchObject([{ value: '3' }, { value: '4' }]);
    expect(await readAll(log, 'commands', 1)).toHaveLength(5);
    await expect(log.read('commands', 0, 2)).rejects.toBeInstanceOf(MissingOffsetError);
    const watcher = watch(log, 'commands');
    watcher.tail.follow(0, 2);
    expect(await until('the error', () => watcher.errors[0])).toEqual([0, expect.any(MissingOffsetError)]);
    await log.close();
  });

  it('never reuses an offset, even when nothing is left and the log is opened again', async () => {
    const dataDir = tempFolder();
    const first = await open(dataDir);
    await Promise.all([first.append('commands', 0, numbered(4)), first.append('replies', 0, numbered(2))]);
    await first.trim('commands', 0, 1000);
    await first.close();
    const second = await open(dataDir);
    expect(await second.bounds('commands', 0)).toEqual({ start: 4, end: 4 });
    expect(await second.bounds('replies', 0)).toEqual({ start: 2, end: 2 });
    expect((await second.append('commands', 0, numbered(1))).offset).toBe(4);
    await second.close();
  });
});

describe.runIf(canLimitFiles('a full disk'))('a full disk', () => {
  it('is named, refuses appends without losing any or leaving a gap, and ends when there is room', async () => {
    const dataDir = tempFolder();
    const script = `
      const append = (waitMs) => log.append('commands', 0, [{ key: 'key', value: 'x'.repeat(50000) }], waitMs);
      let acknowledged = 0;
      let refusal;
      while (refusal === undefined && acknowledged < 1000) {
        await append(600).then(() => acknowledged++, (error) => { refusal = error.message; });
      }
      const patient = append();
      (await import('node:child_process')).execSync('prlimit --fsize=unlimited --pid ' + process.pid);
      const { offset } = await patient;
      console.log(JSON.stringify({ acknowledged, refusal, offset }));
      await log.close();`;
    const { stdout, stderr, code } = await inAnotherProcess(dataDir, script, 'ulimit -S -f 4000').finished;
    expect(stderr).toContain(`The disk that holds ${dataDir} is full`);
    expect(stderr).toContain('Writing to the log works again');
    expect(code).toBe(0);
    const { acknowledged, refusal, offset } = JSON.parse(stdout);
    expect(refusal).toMatch(/did not acknowledge in time: The disk .* is full/);
    expect(offset).toBe(acknowledged);

    const log = await open(dataDir);
    const lengths = (await readAll(log, 'commands', 0)).map(({ value }) => value.length);
    expect(lengths).toEqual(Array(acknowledged + 1).fill(50_000));
    await log.close();
  });
});
