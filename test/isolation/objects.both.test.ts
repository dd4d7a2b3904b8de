import { expect, it } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { outcomeOf } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import { answer, completion, failWith, sendJson } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { byTier } from '../support/tiers.ts';
import { gate } from '../support/waiting.ts';
import {
  CLAUDE,
  CODE_EXECUTION,
  codeItem,
  codeResult,
  INTERPRETER,
  message,
  messageItem,
  messageWith,
  newId,
  reference,
  respond,
  responseWith,
} from './vendor.ts';

const NOT_FOUND = '404 not_found';
const said = (...content: object[]) => [{ role: 'user', content }];

// Every case has a provider of its own, and they all share one key at the vendor.
describeBothWays("A vendor's objects", (newCluster) => {
  const scene = new Scene({ newCluster, replicas: byTier({ quick: 1, slow: 2 }) });
  /** In a cluster, this replica has not seen the object being made. */
  const elsewhere = (client: CaseClient) => client.at(scene.gateways.at(-1));
  const openAiStranger = scene.add({});
  const claudeStranger = scene.add(CLAUDE);

  /** Each request works for the owner, and the stranger's never reaches a provider. */
  async function expectOwned(owner: CaseClient, stranger: CaseClient, send, requests: Record<string, object>) {
    stranger.script(failWith(418));
    const before = stranger.seen.length;
    for (const [place, fields] of Object.entries(requests)) {
      const refused = await send(elsewhere(stranger), fields);
      expect([place, outcomeOf(refused)]).toEqual([place, NOT_FOUND]);
      expect(refused.text).not.toContain(owner.name);
      expect([place, outcomeOf(await send(elsewhere(owner), fields))]).toEqual([place, 'ok']);
    }
    expect(stranger.seen).toHaveLength(before);
  }

  for (const stream of [false, true]) {
    const how = stream ? 'a stream' : 'a whole answer';

    scene.it(
      `V20: a thread that ${how} of Anthropic began passes through, for its tenant alone`,
      CLAUDE,
      async (owner) => {
        const id = newId('msg');
        owner.script(messageWith([{ type: 'text', text: 'Done' }], undefined, id));
        expect(outcomeOf(await message(owner, { stream, thread: { type: 'create' } }))).toBe('ok');
        const thread = { type: 'continue', previous_message_id: id };
        expect(outcomeOf(await message(elsewhere(owner), { thread }))).toBe('ok');
        expect(owner.seen.at(-1)?.body.thread).toEqual(thread);
        expect(outcomeOf(await message(elsewhere(claudeStranger()), { thread }))).toBe(NOT_FOUND);
      },
    );

    scene.it(`I9: the items, container and files in ${how} of OpenAI are its tenant's`, {}, async (owner) => {
      const [id, container, file] = [newId('msg'), newId('cntr'), newId('cfile')];
      const citation = { type: 'container_file_citation', container_id: container, file_id: file };
      owner.script(responseWith([codeItem(container), messageItem(id, [citation])]));
      expect(outcomeOf(await respond(owner, { stream, tools: INTERPRETER }))).toBe('ok');
      owner.script(responseWith([]));
      const inputFile = { type: 'input_file', file_id: file };
      await expectOwned(owner, openAiStranger(), respond, {
        reference: reference(id),
        'reference with no type': { input: [{ id }] },
        'reference with nothing stored': { ...reference(id), store: false },
        'padded reference': reference(` ${id.toUpperCase()}`),
        'whole item': { input: [messageItem(id)] },
        'whole item for a conversation': { input: [messageItem(id)], store: false, conversation: newId('conv') },
        'empty item': { input: [{ id, type: 'reasoning', summary: [] }], store: false },
        container: { tools: [{ type: 'code_interpreter', container }] },
        shell: { tools: [{ type: 'shell', environment: { type: 'container_reference', container_id: container } }] },
        'container in the history': { input: [{ ...codeItem(container), id: undefined }] },
        'input file': { input: said(inputFile) },
        "container's files": { tools: [{ type: 'code_interpreter', container: { type: 'auto', file_ids: [file] } }] },
        variable: { prompt: { id: 'pmpt_1', variables: { metadata: inputFile } } },
      });
      const asChat = { messages: said({ type: 'file', file: { file_id: file } }) };
      expect(outcomeOf(await elsewhere(openAiStranger()).ask(asChat))).toBe(NOT_FOUND);
    });

    scene.it(`I9: the container, files and diagnostics in ${how} of Claude are its tenant's`, CLAUDE, async (owner) => {
      const [id, container, file] = [newId('msg'), newId('container'), newId('file')];
      owner.script(messageWith([codeResult(file)], container, id));
      const diagnostics = { previous_message_id: null };
      expect(outcomeOf(await message(owner, { stream, tools: CODE_EXECUTION, diagnostics }))).toBe('ok');
      owner.script(messageWith([]));
      const document = { messages: said({ type: 'document', source: { type: 'file', file_id: file } }) };
      await expectOwned(owner, claudeStranger(), message, {
        container: { container },
        'container with skills': { container: { id: container, skills: [{ type: 'anthropic', skill_id: 'pdf' }] } },
        upload: { messages: said({ type: 'container_upload', file_id: file }) },
        document,
        diagnostics: { diagnostics: { previous_message_id: id } },
      });
      const count = (client, fields) => message(client, fields, '/v1/messages/count_tokens');
      await expectOwned(owner, claudeStranger(), count, { document });
    });
  }

  scene.it("I9: the container of a tool that a message defines is its tenant's", CLAUDE, async (owner) => {
    const container = newId('container');
    const addition = { type: 'tool_addition', tool: { type: 'tool_definition', definition: CODE_EXECUTION[0] } };
    owner.script(messageWith([], container));
    const messages = [...said({ type: 'text', text: 'Go' }), { role: 'system', content: [addition] }];
    expect(outcomeOf(await message(owner, { messages }))).toBe('ok');
    await expectOwned(owner, claudeStranger(), message, { container: { container } });
  });

  scene.it('I9: a count of tokens cannot continue a thread', CLAUDE, async (client) => {
    const thread = { type: 'continue', previous_message_id: newId('msg') };
    const reply = await message(client, { thread }, '/v1/messages/count_tokens');
    expect([outcomeOf(reply), client.seen]).toEqual([NOT_FOUND, []]);
  });

  scene.it("I9: Chat's audio is its tenant's", {}, async (owner) => {
    const id = newId('audio');
    const choices = [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', audio: { id, data: '' } } }];
    owner.script((_, response) => sendJson(response, 200, { ...completion(), choices }));
    await owner.ask({ audio: { voice: 'alloy', format: 'wav' } });
    owner.script(answer());
    const history = { messages: [{ role: 'assistant', audio: { id } }] };
    await expectOwned(owner, openAiStranger(), (client, fields) => client.ask(fields), { history });
  });

  scene.it('I9: an id has its owner from the moment that a stream shows it', {}, async (owner) => {
    const [container, end] = [newId('cntr'), gate()];
    owner.script(responseWith([codeItem(container)], end.opened));
    const request = { model: owner.name, input: 'Go', tools: INTERPRETER, store: false, stream: true } as const;
    for await (const event of await owner.sdk.responses.create(request)) {
      if (event.type !== 'response.output_item.added') continue;
      owner.script(responseWith([]));
      const tools = [{ type: 'code_interpreter', container: event.item.container_id }];
      await expectOwned(owner, openAiStranger(), respond, { container: { tools } }).finally(end.open);
    }
    expect(owner.seen).toHaveLength(2);
  });

  const capped = {
    limits: [{ window: 'total', usd: 0.15 }],
    target: { maxOutputTokens: 40_000 },
    price: { input: 2, output: 2 },
  };
  scene.it(
    "I9, Q12: a response is its tenant's from its first event, and as large as its hold until it ends",
    capped,
    async (owner) => {
      const end = gate();
      owner.script(responseWith([], end.opened));
      const events = await owner.sdk.responses.create({
        model: owner.name,
        input: 'Go',
        max_output_tokens: 40_000,
        stream: true,
      });
      let next: object = {};
      for await (const event of events) {
        if (event.type !== 'response.created') continue;
        owner.script(responseWith([]));
        next = { previous_response_id: event.response.id, max_output_tokens: 100 };
        const replies = await Promise.all(
          [openAiStranger(), owner].map((each) => respond(elsewhere(each), next)),
        ).finally(end.open);
        // The stream holds $0.08, and any continuation $0.04 for what the gateway cannot see.
        expect(replies.map(({ status }) => status)).toEqual([404, 429]);
      }
      expect(outcomeOf(await respond(elsewhere(owner), next))).toBe('ok');
    },
  );

  scene.it('writes no note for a call that stores nothing', {}, async (client) => {
    const notes = async () =>
      (await scene.gateway.admin('/admin/audit/events')).text
        .split('\n')
        .filter((line) => line.includes(`"tenant:${client.name}"`) && line.includes('"Noted"'));
    client.script(responseWith([messageItem(newId('msg'))]));
    for (const stream of [false, true]) await respond(client, { stream, store: false });
    await respond(client, {});
    await client.rows();
    expect(await notes()).toHaveLength(1);
  });

  scene.it('I9: an echo of a foreign container gives it to nobody, even a turn later', {}, async (client) => {
    const container = newId('cntr');
    const named = { tools: [{ type: 'code_interpreter', container }] };
    client.script(responseWith([codeItem(container)]));
    const first = await respond(client, named);
    const second = await respond(elsewhere(client), { tools: INTERPRETER, previous_response_id: first.body.id });
    expect(second.body.output).toMatchObject([{ container_id: container }]);
    openAiStranger().script(responseWith([codeItem(container)]));
    expect(outcomeOf(await respond(elsewhere(openAiStranger()), named))).toBe('ok');
    expect(outcomeOf(await respond(client, named))).toBe('ok');
  });

  scene.it('I9: what the model writes claims nothing', CLAUDE, async (client) => {
    const file = newId('file');
    client.script(messageWith([{ type: 'tool_use', id: 'toolu_1', name: 'save', input: codeResult(file) }]));
    await message(client, { tools: CODE_EXECUTION });
    claudeStranger().script(messageWith([]));
    const upload = { messages: said({ type: 'container_upload', file_id: file }) };
    expect(outcomeOf(await message(claudeStranger(), upload))).toBe('ok');
  });

  scene.it('gives an id that a server repeats to each tenant that got it', {}, async (client) => {
    for (const tenant of [client, elsewhere(openAiStranger())]) {
      tenant.script(responseWith([messageItem('msg_1')]));
      await respond(tenant, {});
    }
    expect(outcomeOf(await respond(elsewhere(client), reference('msg_1')))).toBe('ok');
    expect(outcomeOf(await respond(openAiStranger(), reference('msg_1')))).toBe('ok');
  });

  const otherAccount = { backup: { provider: { apiKey: 'another-account-0123456789' } } };
  scene.it('I9: sends an object to the provider that keeps it, and to no other', otherAccount, async (client) => {
    const [id, thought] = [newId('msg'), { id: newId('rs'), type: 'reasoning', summary: [] }];
    client.script(responseWith([]));
    client.scriptBackup(responseWith([thought, messageItem(id)]));
    await respond(client, { model: `${client.name}-backup` });
    const providerFor = async (fields) => (await respond(elsewhere(client), fields)).headers.get('x-tollgate-provider');
    expect(await providerFor(reference(id))).toBe(`${client.name}-backup`);
    expect(await providerFor({ input: [thought] })).toBe(`${client.name}-backup`);
    expect(await providerFor({ input: [messageItem(id)] })).toBe(client.name);

    const refused = await respond(client, { ...reference(id), model: openAiStranger().name });
    expect(refused.body.error).toMatchObject({
      code: 'invalid_request',
      message: expect.stringContaining('is kept by'),
    });
    client.scriptBackup(failWith(500));
    expect(outcomeOf(await respond(client, reference(id)))).toBe('503 no_provider_available');
    expect(await providerFor({ input: [thought] })).toBe(client.name);
  });

  scene.it('takes an object through another provider with the same key', { backup: {} }, async (client) => {
    const id = newId('msg');
    client.script(responseWith([messageItem(id)]));
    client.scriptBackup(responseWith([]));
    await respond(client, {});
    expect(outcomeOf(await respond(client, { ...reference(id), model: `${client.name}-backup` }))).toBe('ok');
  });

  const refusing = { provider: { foreignIds: 'refuse' } };
  scene.it("I9: with `foreignIds: refuse`, a foreign id looks like another tenant's", refusing, async (client) => {
    const [own, others] = [newId('msg'), newId('msg')];
    client.script(responseWith([messageItem(own)]));
    openAiStranger().script(responseWith([messageItem(others)]));
    await Promise.all([respond(client, {}), respond(openAiStranger(), {})]);
    const [foreign, taken] = await Promise.all(['msg_0', others].map((id) => respond(client, reference(id))));
    expect([foreign.status, foreign.text]).toEqual([404, taken.text.replace(others, 'msg_0')]);
    const search = { tools: [{ type: 'file_search', vector_store_ids: ['vs_1'] }] };
    expect(outcomeOf(await respond(client, search))).toBe(NOT_FOUND);
    expect(client.seen).toHaveLength(1);
    expect(await client.rows({ status: 'refused' })).toMatchObject(Array(3).fill({ errorCode: 'not_found' }));

    expect(outcomeOf(await respond(elsewhere(client), reference(own)))).toBe('ok');
    expect(outcomeOf(await respond(client, { input: [messageItem('msg_made_by_the_caller')] }))).toBe('ok');
    expect(outcomeOf(await respond(openAiStranger(), search))).toBe('ok');
  });

  for (const stream of [false, true]) {
    const title = `takes back its own hosted calls under \`store: false\` and \`refuse\`, with stream ${stream}`;
    scene.it(title, refusing, async (owner) => {
      const request = { id: newId('mcpr'), type: 'mcp_approval_request', server_label: 'a', name: 'b', arguments: '' };
      const approval = { type: 'mcp_approval_response', approval_request_id: request.id, approve: true };
      const [code, text] = [codeItem(newId('cntr')), messageItem(newId('msg'))];
      const mcp = [{ type: 'mcp', server_label: 'a', server_url: 'https://tools.test' }];
      owner.script(responseWith([code, text]));
      await respond(owner, { stream, store: false, tools: INTERPRETER });
      owner.script(responseWith([request]));
      await respond(owner, { stream, store: false, tools: mcp });
      owner.script(responseWith([]));
      await expectOwned(owner, openAiStranger(), respond, {
        code: { store: false, input: [code, text] },
        approval: { store: false, input: [request, approval] },
      });
    });
  }

  scene.it('passes a foreign id on to a target that allows it', { ...refusing, backup: {} }, async (client) => {
    client.scriptBackup(responseWith([]));
    const reply = await respond(client, { input: said({ type: 'input_file', file_id: 'file-1' }) });
    expect(reply.headers.get('x-tollgate-trail')).toBe(`${client.name}-backup/${client.name}-backup=ok`);
  });

  const lasting = scene.add({});
  it('I9: remembers owners through a restart and a rebuild of the ledger, and lists no note for them', async () => {
    const id = newId('msg');
    lasting().script(responseWith([messageItem(id)]));
    await respond(lasting(), {});
    await scene.gateways.at(-1).restart();
    expect((await scene.gateway.admin('/admin/ledger/rebuild', { method: 'POST' })).status).toBeLessThan(300);
    await expectOwned(lasting(), openAiStranger(), respond, { reference: reference(id) });
    expect((await scene.gateway.admin('/admin/notes')).body.data).toEqual([]);
  });
});
