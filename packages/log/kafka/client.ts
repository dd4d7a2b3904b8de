export { createKafka } from '../../kafka/client.ts';
