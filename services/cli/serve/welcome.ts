import { FIRST_RUN_MONTHLY_USD } from '../../../packages/config/first-run.ts';
import type { Config } from '../../../packages/config/schema/config.ts';

/** What a first run prints: enough to make a call and see its cost. */
export function welcome(url: string, key: string, { providers }: Config): string {
  const body = JSON.stringify({ model: 'demo', messages: [{ role: 'user', content: 'Hello' }] });
  const others = Object.keys(providers).filter((name) => name !== 'demo');
  const offer =
    others.length === 0
      ? 'Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY to reach real models.'
      : `Also offered: the models of ${others.join(', ')}, under their own names (GET /v1/models).`;
  return `
There is no tollgate.yaml, so this is a first run, with one key and a cap of $${FIRST_RUN_MONTHLY_USD} a month.
The model "demo" is built in, and needs no network. ${offer}

Your key: ${key}

  curl ${url}/v1/chat/completions \\
    -H 'Authorization: Bearer ${key}' \\
    -H 'Content-Type: application/json' \\
    -d '${body}'

Then \`tollgate spend\` shows what it cost, and \`tollgate init\` writes a configuration.
`;
}
