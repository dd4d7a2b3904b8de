// Fetches now what the tests would otherwise fetch at first use, while other tests wait.
import { kafkaClassPath } from '../../infra/local/kafka-jars.ts';
import { installRelease, RELEASES } from '../release/install.ts';
import { interpreter } from './python-environment.ts';

await Promise.all([kafkaClassPath(), interpreter(), ...RELEASES.map((release) => installRelease(release))]);
