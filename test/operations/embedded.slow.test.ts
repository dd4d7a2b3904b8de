import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import { outcomeOf } from '../support/cases.ts';
import { MAIN, spawnGateway, tollgate } from '../support/gateway.ts';
import { after } from '../support/mock-provider.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { Scene } from '../support/scene.ts';
import { canLimitFiles } from '../support/tiers.ts';
import { gate, times, until } from '../support/waiting.ts';
import { untilLedgerIsCurrent } from './ledger-lag.ts';
import { expectRefusal, serveOnce } from './refusals.ts';

const CALL_MICROS = 3_000;

const canFillDisk = canLimitFiles('An embedded gateway on a full disk');

describe('An embedded gateway', { timeout: 180_000 }, () => {
  const scene = new Scene({ start: spawnGateway, settings: { logWait: '3s', holdLease: '2s' } });
  const backup = join(tempFolder(), 'backups', 'first one');
  const takeBackup = (to, dataDir = scene.gateway.dataDir) => tollgate(['backup', to, '--data-dir', dataDir]);
  const restore = (from, dataDir) => tollgate(['restore', from, '--data-dir', dataDir]);

  function copyOf(folder) {
    const copy = tempFolder();
    cpSync(folder, copy, { recursive: true });
    return copy;
  }

  scene.it('keeps a second process out of its folder, and goes on', {}, async (client) => {
    const { dataDir, pid } = scene.gateway;
    await expectRefusal(serveOnce(dataDir), new RegExp(`is in use by another Tollgate process \\(pid ${pid}\\)`));
    expect(outcomeOf(await client.ask())).toBe('ok');
  });

  const busy = scene.add({});
  it('is backed up under load, and the restored copy has every call answered before', async () => {
    writeFileSync(join(scene.gateway.dataDir, 'admin-key'), 'a generated key\n');
    await times(20, () => busy().ask());
    const before = await busy().rows();
    let isTaken = false;
    const load = times(4, () => until('the backup', async () => (await busy().ask()).status === 200 && isTaken));
    const taken = await takeBackup(backup);
    isTaken = true;
    await load;
    expect(taken).toMatchObject({ code: 0, stdout: expect.stringMatching(/Backed up \d+ event records/) });
    expect(readdirSync(backup).sort()).toEqual(['DO-NOT-SERVE', 'admin-key', 'backup.json', 'log.mdb']);
    expect(statSync(backup).mode & 0o777).toBe(0o700);

    const dataDir = join(tempFolder(), 'restored');
    expect(await restore(backup, dataDir)).toMatchObject({ code: 0 });
    expect(readFileSync(join(dataDir, 'admin-key'), 'utf8')).toBe('a generated key\n');
    await copyPreparedLedger(dataDir);
    const gateway = await spawnGateway({ config: scene.config, dataDir });
    onTestFinished(() => gateway.kill());
    const restored = busy().at(gateway);
    await until('the holds in the backup to end', async () => (await restored.limit()).held === 0);
    await untilLedgerIsCurrent(gateway);
    expect((await restored.rows()).slice(0, 20)).toEqual(before);
    expect((await restored.limit()).spent).toBe(await restored.spentMicros());
    expect(outcomeOf(await restored.ask())).toBe('ok');
  });

  it('overwrites nothing in a backup or a restore, and serves no backup in place', async () => {
    const empty = tempFolder();
    await Promise.all([
      expectRefusal(takeBackup(backup), /is not empty/),
      expectRefusal(takeBackup(join(tempFolder(), 'new'), empty), /no embedded log in/),
      expectRefusal(restore(backup, scene.gateway.dataDir), /is not empty, and a restore overwrites nothing/),
      expectRefusal(restore(empty, tempFolder()), /not a finished backup/),
      expectRefusal(serveOnce(backup), /This folder is a backup/),
    ]);
    expect(readdirSync(empty)).toEqual([]);
  });

  it('restores no backup that has changed, and backs up no log that has', async () => {
    const changed = copyOf(backup);
    const dataDir = tempFolder();
    const parent = tempFolder();
    const text = readFileSync(join(backup, 'log.mdb'), 'latin1').replaceAll('"costMicros":3000', '"costMicros":1000');
    writeFileSync(join(changed, 'log.mdb'), text, 'latin1');
    await expectRefusal(restore(changed, dataDir), /log\.mdb has changed since the backup was taken/);
    expect(readdirSync(dataDir)).toEqual([]);
    writeFileSync(join(dataDir, 'log.mdb'), text, 'latin1');
    await expectRefusal(takeBackup(join(parent, 'new'), dataDir), /damaged: partition \d+, record \d+ does not match/);
    expect(readdirSync(parent)).toEqual([]);
  });

  it('leaves no half of a backup on a disk that fills', async () => {
    const parent = tempFolder();
    const command = [process.execPath, MAIN, 'backup', join(parent, 'new'), '--data-dir', scene.gateway.dataDir];
    const { finished } = startProcess('sh', ['-c', 'ulimit -f 32; exec "$@"', 'sh', ...command]);
    await expectRefusal(finished, /The log could not be copied/);
    expect(readdirSync(parent)).toEqual([]);
  });

  it.each([
    [16_384, /is damaged: log\.mdb was cut short.*tollgate restore/],
    [-1, /is damaged: log\.mdb was cut short/],
    [0, /is damaged: log\.mdb is empty/],
  ])('names a log that was cut at byte %d, and leaves it as it is', async (end, message) => {
    const dataDir = tempFolder();
    const kept = readFileSync(join(backup, 'log.mdb')).subarray(0, end);
    writeFileSync(join(dataDir, 'log.mdb'), kept);
    await expectRefusal(serveOnce(dataDir), message);
    expect(readFileSync(join(dataDir, 'log.mdb')).equals(kept)).toBe(true);
  });

  const cramped = scene.add({});
  it.runIf(canFillDisk)('refuses calls on a full disk, says why, and loses none', async () => {
    const client = cramped();
    const limitFiles = (bytes) => execFileSync('prlimit', [`--fsize=${bytes}:`, `--pid=${scene.gateway.pid}`]);
    const release = gate();
    client.script(after(release.opened));
    const running = client.ask();
    await until('the provider to have the call', () => client.seen.length === 1);
    limitFiles(8_192);
    release.open();
    expect((await Promise.all([running, client.ask()])).map(outcomeOf)).toEqual(
      Array(2).fill('503 budget_unavailable'),
    );
    expect(client.seen).toHaveLength(1);
    expect(scene.gateway.output).toMatch(/The disk that holds \S+ is full/);

    limitFiles('unlimited');
    await until('calls to be answered again', async () => (await client.ask()).status === 200);
    await until('the holds to end', async () => (await client.limit()).held === 0);
    await untilLedgerIsCurrent(scene.gateway);
    expect((await client.limit()).spent).toBe(client.seen.length * CALL_MICROS);
    expect(await client.spentMicros()).toBe(client.seen.length * CALL_MICROS);
    expect(existsSync(join(scene.gateway.dataDir, 'ledger.damaged'))).toBe(false);
  });

  it('sets a damaged ledger aside, and builds the same one again', async () => {
    const { gateway } = scene;
    const before = await gateway.calls();
    await gateway.stop();
    truncateSync(join(gateway.dataDir, 'ledger', 'pgdata', 'global', 'pg_control'), 10);
    await gateway.restart();
    await untilLedgerIsCurrent(gateway);
    expect(existsSync(join(gateway.dataDir, 'ledger.damaged'))).toBe(true);
    expect(await gateway.calls()).toEqual(before);
  });
});
