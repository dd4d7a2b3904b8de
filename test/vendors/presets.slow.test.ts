import { describe, expect, it } from 'vitest';
import { Rig, targetOf } from '../dialects/rig.ts';
import { DIALECTS } from './openai-style.ts';

describe('V20: a llama.cpp server with no preset', () => {
  const rig = new Rig({ aliases: { local: targetOf('compatible', { model: 'm.gguf' }) } });
  const { tool, choose } = DIALECTS.chat;

  it.each([false, true])('has both choices in the ledger and its tool choice named, with stream %s', async (stream) => {
    const messages = [{ role: 'user', content: 'Paris' }];
    const tools = [tool('weather'), tool('clock')];
    const body = { model: 'local', stream, n: 2, messages, tools, tool_choice: choose('clock') };
    const reply = await rig.post('/v1/chat/completions', body);
    expect([reply.status, reply.headers.get('x-tollgate-adjusted')]).toEqual([200, 'tool_choice']);
    expect(await rig.rows()).toMatchObject([{ inputTokens: 1_000, outputTokens: 200, estimated: !stream }]);
  });
});
