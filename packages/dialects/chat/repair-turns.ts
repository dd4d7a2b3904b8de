/** Changes the turns of a request that passes through, where OpenAI takes them and this model does not. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { CONTINUE_INSTRUCTION, refuses } from '../neutral/fit-request.ts';
import type { Adjust } from '../provider.ts';

function isPrefill(message: JsonNode | undefined): boolean {
  return message?.get('role').value === 'assistant' && !message.get('tool_calls').get(0).present;
}

export function repairTurns(fields: JsonNode, splice: Splice, profile: ModelProfile, adjust: Adjust): void {
  const messages = fields.get('messages');
  // Only OpenAI's models know `developer`, which means the same as `system`.
  if (profile.instructionRole === 'user' && profile.family !== 'gpt') {
    const roles = messages.asArray().map((message) => message.get('role'));
    for (const role of roles) if (role.value === 'developer') splice.replace(role, '"system"');
  }
  if (refuses(profile, 'prefill') && isPrefill(messages.asArray().at(-1))) {
    adjust('prefill');
    splice.append(messages, JSON.stringify({ role: 'user', content: CONTINUE_INSTRUCTION }));
  }
}
