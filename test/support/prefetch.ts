// Fetches now what the tests would otherwise fetch at first use, while other tests wait.
import { kafkaClassPath } from '../../infra/local/kafka-jars.ts';
import { installClients } from '../clients/install.ts';
import { installModel } from '../clients/llama/install.ts';
import { installRelease, RELEASES } from '../release/install.ts';
import { interpreter } from './python-environment.ts';

await Promise.all([
  kafkaClassPath(),
  interpreter(),
  installClients(),
  installModel(),
  ...RELEASES.map((release) => installRelease(release)),
]);
