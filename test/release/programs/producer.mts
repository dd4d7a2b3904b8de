/** A user's program, written against the first release's `tollgate/producer`. It prints what each use gives. */
import {
  type BatchResult,
  type BatchUrl,
  Producer,
  type ProducerOptions,
  type ProducerResult,
  type RequestOptions,
} from 'tollgate/producer';

const [brokers, topic, results, unservedTopic] = process.argv.slice(2);
const ignore = (): void => {};
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
const options: ProducerOptions = { brokers: brokers.split(','), topic, results, logger };
export const secured: ProducerOptions = {
  ...options,
  tls: { ca: 'PEM', cert: 'PEM', key: 'PEM' },
  sasl: { mechanism: 'scram-sha-512', username: 'name', password: 'password' },
};

function failureOf(promise: Promise<unknown>): Promise<string> {
  return promise.then(() => 'no failure', String);
}

function statusOf(result: BatchResult): number | string {
  return result.error === null ? result.response.status_code : result.error.code;
}

const producer = await Producer.connect(options);
const body = { model: 'plain', max_tokens: 200, messages: [{ role: 'user', content: 'Hello' }] };
const url: BatchUrl = '/v1/messages';
const labelled: RequestOptions = {
  customId: 'order-17',
  url,
  headers: { 'x-tollgate-user': 'ann' },
  timeoutMs: 60_000,
};
const answer: ProducerResult<{ choices: object[] }> = await producer.request<{ choices: object[] }>(body);
const message = await producer.request(body, labelled);
const refusal = await producer.request({ ...body, model: 'unknown' });
const badId = await failureOf(producer.request(body, { customId: '' }));
const aborted = await failureOf(producer.request(body, { signal: AbortSignal.abort(new Error('Not wanted')) }));
producer.close();

const unserved = await Producer.connect({ ...options, topic: unservedTopic });
const timedOut = await failureOf(unserved.request(body, { customId: 'late', timeoutMs: 50 }));
const awaited = failureOf(unserved.request(body, { customId: 'twice' }));
const repeated = await failureOf(unserved.request(body, { customId: 'twice' }));
unserved.close();

const failures = {
  badId,
  aborted,
  timedOut,
  repeated,
  awaited: await awaited,
  closed: await failureOf(producer.request(body)),
  noBrokers: await failureOf(Producer.connect({ ...options, brokers: [] })),
};
const answers = [answer, message, refusal].map((result) => ({
  ...result,
  headers: { ...result.headers, 'x-tollgate-source': result.headers['x-tollgate-source'].startsWith(`${topic}/`) },
}));
// The program must then end by itself: a closed producer leaves no socket or timer.
console.log(JSON.stringify({ statuses: [answer, message, refusal].map(statusOf), answers, failures }));
