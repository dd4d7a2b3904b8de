import { describe, expect, it } from 'vitest';
import { Calendar } from '../../../packages/ledger/reports/calendar.ts';
import { readStatement } from './statement.ts';

const read = (text, options = {}, zone = 'UTC') => readStatement(Buffer.from(text), options, new Calendar(zone));
const one = (date, cost, options = {}) => read(`date;model;cost\n${date};m;${cost}`, options)[0];

const EXPECTED = [
  { day: '2030-02-01', model: 'gpt-4o', micros: 1_234_500_000 },
  { day: '2030-02-13', model: 'mini', micros: 614 },
];

describe('a vendor statement', () => {
  it.each([
    ['plain CSV', 'date,model,cost\n2030-02-01,gpt-4o,1234.5\n2030-02-13,mini,0.000614\n'],
    [
      'German Excel, with a title and a total',
      '\ufeffKosten, Februar;;\r\n;;\r\nDatum;Modell;Betrag\r\n01.02.2030;gpt-4o;1.234,50\r\n13.02.2030;mini;0,000614\r\n;;\r\nSumme;;1.234,500614\r\n',
    ],
    ['US Excel', 'sep=,\nModel,Usage Date,Cost (USD)\ngpt-4o,2/1/30,"$1,234.50"\nmini,2/13/30,6.14E-04\n,,1234.500614'],
    [
      'UTF-16 with tabs',
      Buffer.from('\ufeffday\tmodel\tamount\n1 Feb 2030\tgpt-4o\t1 234,5\n13-Feb-30\tmini\t0,000614', 'utf16le'),
    ],
    [
      'line items with Unix times',
      'start_time,amount_value,amount_currency,line_item\n1896134400,1234.5,usd,"gpt-4o, input"\n1897171200,0.000614,usd,"mini, output"',
    ],
  ])('is read from %s', (_, text) => {
    expect(read(text)).toEqual(EXPECTED);
  });

  it.each([
    '2030/2/1',
    '20300201',
    'February 1st, 2030',
    'Fri, 01 Feb 2030',
    '47515',
    '2030-02-01 00:00:00+09:00',
    '1.2.30',
  ])('may write a date as %s', (date) => expect(one(date, '1').day).toBe('2030-02-01'));

  it.each(['-1.5', '(1,50)', '1.50-', '−$1.50', '$-1.50', '-1,5 USD'])('may write a credit as %s', (cost) => {
    expect(one('2030-02-01', cost).micros).toBe(-1_500_000);
  });

  it('puts an instant on its day in the asked zone', () => {
    expect(read('time,model,cost\n2030-02-01T23:30:00Z,m,1', {}, 'Europe/Berlin')[0].day).toBe('2030-02-02');
  });

  it('is read as the options say where it is ambiguous', () => {
    expect(one('01/02/2030', '1,234', { dateOrder: 'mdy', decimal: 'comma' })).toMatchObject({
      day: '2030-01-02',
      micros: 1_234_000,
    });
    expect(
      read('when,what,net,gross\n2030-02-01,m,1,2', { dateColumn: 'When', modelColumn: 'what', costColumn: 'gross' }),
    ).toEqual([{ day: '2030-02-01', model: 'm', micros: 2_000_000 }]);
  });

  it.each([
    ['Title\n\ndate,model,cost\n01/02/2030,m,1', /line 4: the date "01\/02\/2030" is ambiguous.*--date-order/],
    ['date;model;cost\n2030-02-01;m;1,234', /line 2: the cost "1,234" is ambiguous.*--decimal/],
    ['date,model,cost\n13/02/2030,m,1\n02/14/2030,m,1', /line 3: .* not in the order dmy/],
    ['date;model;cost\n2030-02-01;m;1,5\n2030-02-01;m;1.5', /line 3: the cost "1.5"/],
    ['date,model,cost\n2030-02-30,m,1', /line 2: the date "2030-02-30" cannot be read/],
    ['date,model,cost\n2030-02-01,m,', /line 2: the cost ""/],
    ['date,model,cost\n2030-02-01,m,1,50', /line 2 has more cells/],
    ['date,model,cost\n2030-02-01,m,€1.50', /not an amount of US dollars/],
    ['date,model,cost,currency\n2030-02-01,m,1,EUR', /"EUR", not US dollars/],
    ['date,model,cost,amount\n2030-02-01,m,1,2', /both "cost" and "amount".*--cost-column/],
    ['date,model,tokens\n2030-02-01,m,1', /no heading for the cost.*tokens/],
    ['date,model,cost\n', /no rows/],
    ['', /the file is empty/],
    ['date,model,cost\n2030-02-01,m\0,1', /not a text file/],
    ['\0\0\0\x18ftypmp42', /not a text file/],
    ['PK\x03\x04\0\0', /save it as CSV/],
  ])('is refused, with the cause, for %j', (text, message) => {
    expect(() => read(text)).toThrow(message);
  });
});
