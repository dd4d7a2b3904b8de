import { Agent, buildConnector, type Dispatcher, EnvHttpProxyAgent } from 'undici';

const CONNECT_TIMEOUT_MS = 5_000;

/** When a connection opened, by `performance.now()`, and how long that took, which is at least a round trip. */
export interface ConnectionTimes {
  openedAt: number;
  openingMs: number;
}

const connectionsByError = new WeakMap<Error, ConnectionTimes>();

/** The direct connection that failed with this error. undici does not tell a request which one it was given. */
export function connectionOf(error: Error): ConnectionTimes | undefined {
  return connectionsByError.get(error);
}

function timedConnector(): buildConnector.connector {
  const connect = buildConnector({ timeout: CONNECT_TIMEOUT_MS });
  return (options, callback) => {
    const startedAt = performance.now();
    connect(options, (...result) => {
      const openedAt = performance.now();
      const times = { openedAt, openingMs: openedAt - startedAt };
      result[1]?.on('error', (error) => connectionsByError.set(error, times));
      callback(...result);
    });
  };
}

/** The pool of connections for outgoing HTTP requests. */
export function newDispatcher(env: NodeJS.ProcessEnv = {}): Dispatcher {
  const options = { connect: timedConnector() };
  return env.TOLLGATE_USE_PROXY === 'true' ? new EnvHttpProxyAgent(options) : new Agent(options);
}
