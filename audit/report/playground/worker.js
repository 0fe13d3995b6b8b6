// Trains under both tie rules, off the page's thread. It runs after bpe.js.
"use strict";

const PROGRESS_EVERY = 50;

onmessage = ({ data: { unicodeTable, settings } }) => {
  const bpe = makeBpe(unicodeTable);
  const train = (ties, start) =>
    bpe.train(settings.text, { ...settings, ties }, (done) => {
      if (done % PROGRESS_EVERY === 0) {
        postMessage({ progress: start + done / settings.merges / 2 });
      }
    });
  const model = train(settings.ties, 0);
  const rival = settings.rival === settings.ties ? model : train(settings.rival, 0.5);
  postMessage({ result: { model, rival, ...compare(bpe, model, rival) } });
};

/** Which merges are the same in both runs, and which of each run's tokens the other learns too. */
function compare(bpe, model, rival) {
  const [ours, theirs] = [model, rival].map((run) => {
    const spell = bpe.speller(run);
    return run.merges.map(({ left }, rank) => ({
      left: spell(left),
      token: spell(run.alphabet.length + rank),
    }));
  });
  const foundIn = (merges, others) => {
    const tokens = new Set(others.map(({ token }) => token));
    return merges.map(({ token }) => tokens.has(token));
  };
  return {
    same: Array.from(
      { length: Math.max(ours.length, theirs.length) },
      (_, at) => ours[at]?.token === theirs[at]?.token && ours[at].left === theirs[at].left,
    ),
    shared: [foundIn(ours, theirs), foundIn(theirs, ours)],
  };
}
