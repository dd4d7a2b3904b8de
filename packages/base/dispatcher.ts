import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';

const CONNECT_TIMEOUT_MS = 5_000;

/** The pool of connections for outgoing HTTP requests. */
export function newDispatcher(env: NodeJS.ProcessEnv): Dispatcher {
  const options = { connect: { timeout: CONNECT_TIMEOUT_MS } };
  return env.TOLLGATE_USE_PROXY === 'true' ? new EnvHttpProxyAgent(options) : new Agent(options);
}
