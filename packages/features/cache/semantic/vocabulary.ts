/* The words that the guards know, in lower case. They are English, apart from the negations. */

function wordsOf(text: string): string[] {
  return text.trim().split(/\s+/);
}

/** Maps each word of a group, written `one/other`, to the group's first. */
function groupsOf(text: string): Map<string, string> {
  return new Map(
    wordsOf(text).flatMap((group) => {
      const words = group.split('/');
      return words.map((word): [string, string] => [word, words[0] as string]);
    }),
  );
}

/** "One" is left out, as it is more often a pronoun. It still differs from every other number. */
export const NUMBERS = groupsOf(`0/zero 2/two/both/pair 3/three 4/four 5/five 6/six 7/seven 8/eight 9/nine 10/ten
  11/eleven 12/twelve/dozen 13/thirteen 14/fourteen 15/fifteen 16/sixteen 17/seventeen 18/eighteen 19/nineteen
  20/twenty 30/thirty 40/forty 50/fifty 60/sixty 70/seventy 80/eighty 90/ninety 100/hundred 1000/thousand million
  billion trillion half quarter once twice/double triple 1st/first 2nd/second 3rd/third 4th/fourth 5th/fifth
  6th/sixth 7th/seventh 8th/eighth 9th/ninth 10th/tenth`);

export const DATES = groupsOf(`monday/mondays/mon tuesday/tuesdays/tue/tues wednesday/wednesdays/wed
  thursday/thursdays/thu/thurs friday/fridays/fri saturday/saturdays sunday/sundays weekend/weekends weekday/weekdays
  january/jan february/feb march april/apr june/jun july/jul august/aug september/sep/sept october/oct november/nov
  december/dec today tonight tomorrow yesterday next last/previous ago morning afternoon evening night noon midnight
  spring summer autumn winter minute/minutes hour/hours/hourly day/days/daily week/weeks/weekly month/months/monthly
  year/years/yearly/annual/annually`);

export const NEGATIONS = new Set(
  wordsOf(`not no never none nothing nobody nowhere neither nor without cannot non except excluding unable unless
    cant dont doesnt didnt isnt arent wasnt werent wont wouldnt shouldnt couldnt hasnt havent
    nicht kein keine keinen keinem keiner nie niemals ohne pas jamais sans aucun aucune nunca sin ningún ninguna
    não sem senza mai niet geen zonder inte ikke не нет без`),
);

/** Words that frame a question, and carry none of its subject. */
export const FILLERS = new Set(
  wordsOf(`a an the this that these those it its i me my mine we us our you your they them their there here one some any
    am is are was were be been being do does did done doing have has had having can could will would shall should may
    might must what which how please kindly hi hello hey thanks thank so just really actually also then now well ok okay
    of in on at to for from with by about as into and or if than tell explain describe give show let know want like need
    help possible able way ways steps go get got gets exactly quick quickly briefly simple terms someone somebody
    using offer remind wondering wonder s d ll m re ve`),
);

export const ARTICLES = new Set(wordsOf('a an the my our your'));
export const PREPOSITIONS = new Set(wordsOf('in on at for from with of by'));
export const ROLE_WORDS = new Set([...PREPOSITIONS, ...wordsOf('to into than per')]);
export const SYMMETRIC_LINKS = new Set(wordsOf('and or vs versus'));
export const OPPOSITE_PREFIXES = wordsOf('un in im il ir dis de non anti');

/** Common first words that are no names. */
export const COMMANDS = new Set(
  wordsOf(`convert summarize summarise translate compare calculate compute recommend suggest name draft send book sort
    add set say teach walk outline plan best good tips ideas recipe difference looking trying`),
);

/** What a question asks for. Two that both name one must name the same. */
export const QUESTION_WORDS = groupsOf('who/whom/whose when where why how');

/** One question may not take one side of a pair while the other takes the opposite. */
export const OPPOSITES = wordsOf(`enable/activate/on:disable/deactivate/off before:after above/over:below/under
  more/most/higher/highest/max/maximum/largest/biggest:less/least/fewer/lower/lowest/min/minimum/smallest
  increase/raise/up/upgrade:decrease/reduce/lower/down/downgrade add/create/insert:remove/delete/drop
  start/begin/open/resume:stop/end/close/pause/cancel buy/purchase:sell import/upload:export/download
  in/into/inside:out/outside to:from best/good/better:worst/bad/worse ascending:descending left:right and:or
  send/sender:receive/recipient allow/accept/approve:block/deny/reject deposit:withdraw/withdrawal
  encode/encrypt/compress:decode/decrypt/decompress public:private true:false win/won:lose/lost
  advantage/pros/benefit:disadvantage/cons/drawback cheap/cheapest:expensive long/longest:short/shortest
  old/oldest/earliest:new/newest/latest hot/warm:cold arrive/arrival:leave/depart/departure north:south east:west
  he/him/his:she/her all/every:some/one/single is/are:was/were can/may:must/should did/was/were:will should:how
  my/mine:their/theirs/his/her`).map((pair) => pair.split(':').map((side) => side.split('/')));

/** Words that may stand in for each other. */
export const SYNONYMS =
  groupsOf(`buy/purchase delete/remove/erase summary/summarize/summarise change/update/modify/edit/alter start/begin
  cancel/terminate/end/kill fix/repair/solve/resolve make/create/build/generate big/large biggest/largest small/little
  fast/quick/rapid cost/price find/locate/see/view/check choose/pick/select use/utilize error/problem/issue
  contact/reach show/display/list need/require get/obtain/receive mean/meaning/definition/define photo/picture/image
  film/movie car/automobile child/kid/children doctor/physician shop/store ship/deliver/delivery tall/high
  enable/activate disable/deactivate benefit/advantage symptom/sign wrote/author/written/write cook/prepare
  reset/recover accept/take`);
