import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { rememberSecrets } from '../../config/ambient-secrets.ts';
import { credentialsOf, providerSchema } from '../../config/schema/providers.ts';
import { NoTokenError } from '../../dialects/wire.ts';
import { bearerCredential } from './credential.ts';
import { CredentialKeeper } from './keeper.ts';
import { safeReason } from './reasons.ts';

const HOUR_MS = 3_600_000;

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] }));
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

/** An issuer that takes `delayMs` to answer, and a keeper of its tokens. */
function setUp(lifeMs: number | undefined = HOUR_MS) {
  const issuer = { delayMs: 100, isDown: false, fetches: 0, open: 0, mostOpen: 0 };
  const keeper = new CredentialKeeper('Cloud', async (signal) => {
    const token = `token-${++issuer.fetches}`;
    issuer.mostOpen = Math.max(issuer.mostOpen, ++issuer.open);
    await new Promise((resolve) => {
      setTimeout(resolve, issuer.delayMs);
      signal.addEventListener('abort', resolve);
    });
    issuer.open--;
    if (issuer.isDown) throw new Error('the issuer is down');
    return bearerCredential(token, lifeMs && Date.now() + lifeMs);
  });
  /** Asks, lets time pass, and gives the token, the error, or `waiting`. */
  async function ask(forMs = 100, maxWaitMs?: number): Promise<unknown> {
    let result: unknown = 'waiting';
    const note = (value: unknown) => {
      result = value;
    };
    keeper.get(maxWaitMs).then(({ secrets }) => note(secrets[0]), note);
    await vi.advanceTimersByTimeAsync(forMs);
    return result;
  }
  return { issuer, keeper, ask };
}

const lacking = (why: string) => new NoTokenError(`Cloud gave no credentials: ${why}`);

describe('A kept credential', () => {
  it('is renewed at half its life, and no call waits for that', async () => {
    const { issuer, ask } = setUp();
    expect([await ask(), await ask(HOUR_MS / 2), issuer.fetches]).toEqual(['token-1', 'token-1', 1]);
    expect([await ask(0), await ask(), await ask(0)]).toEqual(['token-1', 'token-1', 'token-2']);
  });

  it('outlasts a failing issuer until shortly before it expires', async () => {
    const { issuer, ask } = setUp();
    await ask();
    issuer.isDown = true;
    await ask(HOUR_MS - 61_000);
    expect([await ask(2_000), await ask()]).toEqual(['token-1', lacking('the issuer is down')]);
  });

  it('is not asked for again within a second of a failure', async () => {
    const { issuer, ask } = setUp();
    issuer.isDown = true;
    await ask();
    issuer.isDown = false;
    expect([await ask(1_000), await ask()]).toEqual([lacking('the issuer is down'), 'token-2']);
  });

  it('delays calls for five seconds in all while a fetch hangs, and serves later ones with its result', async () => {
    const { issuer, ask } = setUp();
    issuer.delayMs = 8_000;
    const late = lacking('it did not answer in time');
    expect([await ask(4_000), await ask(1_000), await ask(0)]).toEqual(['waiting', late, late]);
    await vi.advanceTimersByTimeAsync(3_000);
    expect([await ask(0), issuer.fetches]).toEqual(['token-1', 1]);
  });

  it('gives up a fetch that never ends', async () => {
    const { issuer, ask } = setUp();
    issuer.delayMs = HOUR_MS;
    expect(await ask(200, 200)).toEqual(lacking('it did not answer in time'));
    await vi.advanceTimersByTimeAsync(21_000);
    issuer.delayMs = 100;
    expect(await ask()).toBe('token-2');
  });

  it('is replaced after a refusal, at most once a second', async () => {
    const { issuer, keeper, ask } = setUp();
    await ask(1_100);
    for (let refusals = 0; refusals < 10; refusals++) {
      keeper.renew();
      await ask();
    }
    expect([await ask(0), issuer.fetches]).toEqual(['token-2', 2]);
  });

  it('is read again from time to time if it has no expiry', async () => {
    const keys = ['old-key', 'new-key'];
    const keeper = new CredentialKeeper('Cloud', async () => bearerCredential(keys.shift(), undefined));
    await keeper.get();
    await vi.advanceTimersByTimeAsync(HOUR_MS);
    expect((await keeper.get()).secrets).toEqual(['old-key']);
    await vi.advanceTimersByTimeAsync(0);
    expect((await keeper.get()).secrets).toEqual(['new-key']);
  });

  it('is refused if it comes expired', async () => {
    expect(await setUp(-1).ask()).toEqual(lacking("they have expired; check this machine's clock"));
  });

  it('is never expired, fetched twice at once or waited for long, whatever the issuer does', async () => {
    const step = fc.record({ afterMs: fc.nat(9_000), delayMs: fc.nat(25_000), isDown: fc.boolean() });
    const property = fc.asyncProperty(
      fc.integer({ min: 1_000, max: 30_000 }),
      fc.array(step),
      async (lifeMs, steps) => {
        const { issuer, keeper } = setUp(lifeMs);
        const calls: Promise<{ waitedMs: number; isExpired: boolean }>[] = [];
        for (const { afterMs, ...behaviour } of steps) {
          Object.assign(issuer, behaviour);
          const askedAt = Date.now();
          const outcome = (expiresAtMs = Infinity) => ({
            waitedMs: Date.now() - askedAt,
            isExpired: expiresAtMs <= Date.now(),
          });
          calls.push(
            keeper.get().then(
              ({ expiresAtMs }) => outcome(expiresAtMs),
              () => outcome(),
            ),
          );
          await vi.advanceTimersByTimeAsync(afterMs);
        }
        await vi.advanceTimersByTimeAsync(30_000);
        expect((await Promise.all(calls)).filter(({ waitedMs, isExpired }) => isExpired || waitedMs > 5_000)).toEqual(
          [],
        );
        expect(issuer.mostOpen).toBeLessThanOrEqual(1);
      },
    );
    await fc.assert(property, { seed: 16, numRuns: 40 });
  });

  it("counts among its provider's credentials, however often another cloud's is renewed", async () => {
    await setUp().ask();
    for (let index = 0; index < 1_000; index++) rememberSecrets('Another', [`another-${index}`]);
    const provider = providerSchema.parse({ api: 'vertex', project: 'p', auth: 'ambient' });
    expect(credentialsOf(provider)).toContain('token-1');
    expect(credentialsOf(provider)).not.toContain('another-0');
  });
});

it("takes secrets out of a library's error, and keeps its advice", () => {
  vi.stubEnv('AZURE_CLIENT_SECRET', 'plain words');
  const advice = 'See https://cloud.google.com/docs/authentication/getting-started for AWS_WEB_IDENTITY_TOKEN_FILE';
  const error = new Error(
    `Bad plain words,\nrefresh_token=1//abc-def&a=b eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln ${advice}`,
  );
  expect(safeReason(error)).toBe(`Bad [redacted], refresh_token=[redacted]&a=b [redacted] ${advice}`);
});
