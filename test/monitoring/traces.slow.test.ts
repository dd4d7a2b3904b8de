import { randomBytes } from 'node:crypto';
import { afterAll, expect, it } from 'vitest';
import { Site } from '../producers/site.ts';
import { requestLine } from '../producers/topics.ts';
import { ask } from '../support/cases.ts';
import { failWith } from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { Collector } from './collector.ts';

const CALLER_SPAN = '00f067aa0ba902b7';
const ERROR = 2;
const collector = await Collector.start();
afterAll(() => collector.server.close());

function newTrace() {
  const traceId = randomBytes(16).toString('hex');
  return { traceId, traceparent: `00-${traceId}-${CALLER_SPAN}-01` };
}

describeCluster('A trace', () => {
  const site = new Site({ acme: { backup: {} }, queued: {} }, { env: collector.env });

  it("has a span for each attempt of a failover, under the caller's own", async () => {
    site.mock.on('acme', failWith(503));
    const { traceId, traceparent } = newTrace();
    const reply = await ask(site.gateway, 'acme', { stream: true }, { traceparent });
    expect(reply.headers.get('x-tollgate-trace-id')).toBe(traceId);
    const [first, second, request, ...others] = await collector.trace(traceId);
    expect(others).toEqual([]);
    expect(request).toMatchObject({
      name: 'request acme',
      parentSpanId: CALLER_SPAN,
      attributes: { 'tollgate.request_id': reply.headers.get('x-request-id'), 'tollgate.cost_micros': 3_000 },
    });
    expect(first).toMatchObject({ name: 'chat acme', parentSpanId: request.spanId, status: { code: ERROR } });
    expect(second).toMatchObject({
      name: 'chat acme-backup',
      parentSpanId: request.spanId,
      attributes: {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': 'openai',
        'gen_ai.request.model': 'acme-backup',
        'gen_ai.usage.input_tokens': 1_000,
        'gen_ai.usage.output_tokens': 100,
      },
    });
    const sent = ['acme', 'acme-backup'].map((model) => site.mock.seen(model)[0].headers.traceparent);
    expect(sent).toEqual([first, second].map(({ spanId }) => `00-${traceId}-${spanId}-01`));
  });

  it('is carried through Kafka', async () => {
    const { traceId, traceparent } = newTrace();
    await site.topics.send('queued', [{ value: requestLine('queued', 'one'), headers: { traceparent } }]);
    const [result] = await site.topics.resultsFor('queued', ['one']);
    expect(result.headers.traceparent).toBe(traceparent);
    expect(await collector.trace(traceId)).toMatchObject([
      { name: 'chat queued' },
      { name: 'request queued', parentSpanId: CALLER_SPAN },
    ]);
    expect(site.mock.seen('queued')[0].headers.traceparent).toContain(traceId);
  });

  it('starts afresh after a malformed traceparent, and holds no prompt', async () => {
    const reply = await ask(site.gateway, 'queued', {}, { traceparent: `00-${'0'.repeat(32)}-${CALLER_SPAN}-01` });
    const spans = await collector.trace(String(reply.headers.get('x-tollgate-trace-id')));
    expect(spans.at(-1).parentSpanId).toBeUndefined();
    expect(collector.server.requests.map(({ raw }) => raw).join()).not.toMatch(/Say hello|Hello there/);
  });
});
