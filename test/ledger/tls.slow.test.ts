import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startPostgres } from '../../infra/local/postgres.ts';
import { openLedger } from '../../packages/ledger/index.ts';
import { tempFolder } from '../support/processes.ts';
import { POSTGRES_PROGRAMS } from '../support/services.ts';
import { lacks, program } from '../support/tiers.ts';
import { recordingLogger } from './books.ts';

const skips = lacks('TLS to PostgreSQL', POSTGRES_PROGRAMS, program('openssl'));

it.skipIf(skips)("uses TLS as the URL's sslmode says, and checks the certificate", async () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(tempFolder(), name));
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-out', cert, '-keyout', key], {
    stdio: 'ignore',
  });
  const files = { 'server.crt': readFileSync(cert, 'utf8'), 'server.key': readFileSync(key, 'utf8') };
  const postgres = await startPostgres({ settings: { ssl: 'on' }, files });

  async function encryption(parameters: string) {
    const databaseUrl = `${postgres.url}?${parameters}`;
    const ledger = await openLedger({ databaseUrl, dataDir: '', logId: 'log', logger: recordingLogger() });
    return ledger.sql.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()').finally(() => ledger.close());
  }

  try {
    expect(await encryption(`sslmode=verify-full&sslrootcert=${cert}`)).toEqual([{ ssl: true }]);
    await expect(encryption('sslmode=verify-full')).rejects.toThrow(/self.signed certificate/);
  } finally {
    await postgres.close();
  }
});
