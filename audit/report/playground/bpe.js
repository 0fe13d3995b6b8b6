// Byte-pair encoding in plain JavaScript. It shares no code with the Python trainer, and the
// tests hold the two to the same merges, counts and ties.
//
//   const bpe = require("./bpe.js");  // in a page: makeBpe(the text of unicode16.txt)
//   const model = bpe.train("low lower lowest", { merges: 3 });
//   bpe.encode(model, "slower");
//
// A token is a byte string: one UTF-16 unit, 0 to 255, for each of its UTF-8 bytes. So `<` orders
// tokens by byte, which is code point order. On plain strings it puts U+1F600 before U+FF21.
"use strict";

function makeBpe(unicodeTable) {
  // ---- Splitting ----

  // JavaScript's \s takes U+FEFF and leaves U+0085, and its \p{L} changes from browser to browser.
  // The table lists the classes of Unicode 16.0 in lines such as "upper 41-5A C0-D6 100".
  function characters(...classes) {
    return unicodeTable
      .split("\n")
      .map((line) => line.trim().split(" "))
      .filter(([name]) => classes.includes(name))
      .flatMap(([, ...spans]) => spans)
      .map((span) => span.replace(/[0-9A-F]+/g, "\\u{$&}"))
      .join("");
  }

  const S = characters("space");
  const N = characters("number");
  const L = characters("upper", "lower", "caseless");
  const upper = `[${characters("upper", "caseless", "mark")}]`;
  const lower = `[${characters("lower", "caseless", "mark")}]`;
  const contraction = "(?:'[sS\u017f]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])";
  const prefix = `[^\r\n${L}${N}]?`;
  const punctuation = ` ?[^${S}${L}${N}]+`;
  const spaces = `[${S}]+(?![^${S}])|[${S}]+`;

  // Each split is its alternatives, in order. Together they match every character.
  const SPLITS = {
    words: [`[${S}]*[^${S}]+`, `[${S}]+`],
    gpt2: ["'s|'t|'re|'ve|'m|'ll|'d", ` ?[${L}]+`, ` ?[${N}]+`, punctuation, spaces],
    cl100k: [
      contraction,
      `${prefix}[${L}]+`,
      `[${N}]{1,3}`,
      `${punctuation}[\r\n]*`,
      `[${S}]+$`,
      `[${S}]*[\r\n]`,
      spaces,
    ],
    o200k: [
      `${prefix}${upper}*${lower}+${contraction}?`,
      `${prefix}${upper}+${lower}*${contraction}?`,
      `[${N}]{1,3}`,
      `${punctuation}[\r\n/]*`,
      `[${S}]*[\r\n]+`,
      spaces,
    ],
    none: ["[^]+"],
  };

  /** The pieces that merges never cross. */
  function pieces(text, split) {
    const pattern = new RegExp(choose("split", split, SPLITS).join("|"), "gu");
    return text.match(pattern) ?? [];
  }

  // ---- Base symbols ----

  // It writes a lone surrogate as U+FFFD, as tiktoken does. Every split treats those two alike.
  const utf8 = new TextEncoder();
  const ALL_BYTES = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte));
  const toBytes = (text) => Array.from(utf8.encode(text), (byte) => ALL_BYTES[byte]);
  const toToken = (text) => toBytes(text).join("");
  const toText = (token) =>
    new TextDecoder("utf-8", { ignoreBOM: true }).decode(
      Uint8Array.from(token, (unit) => unit.charCodeAt(0)),
    );

  const BASES = { bytes: toBytes, chars: (piece) => Array.from(piece, toToken) };

  // ---- Tie rules ----

  const ascending = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  const joined = (pair) => pair.left.bytes + pair.right.bytes;
  const size = (pair) => pair.left.size + pair.right.size;
  const firstPlace = (pair) => pair.places.values().next().value;

  // Hugging Face numbers bytes by GPT-2's stand-ins: the printable ones first, then the others.
  function standInOrder({ id }, base) {
    if (base !== "bytes") return id;
    const printable = (id > 0x20 && id < 0x7f) || (id > 0xa0 && id <= 0xff && id !== 0xad);
    return printable ? id - 256 : id;
  }

  // Each rule compares two equally frequent pairs, and is negative if it prefers the first.
  const TIES = {
    "first-seen": (a, b) => firstPlace(a) - firstPlace(b),
    huggingface: (a, b, base) =>
      standInOrder(a.left, base) - standInOrder(b.left, base) ||
      standInOrder(a.right, base) - standInOrder(b.right, base),
    rustbpe: (a, b) => a.left.id - b.left.id || a.right.id - b.right.id,
    sentencepiece: (a, b) => size(a) - size(b) || ascending(joined(a), joined(b)),
    "subword-nmt": (a, b) =>
      ascending(b.left.bytes, a.left.bytes) || ascending(b.right.bytes, a.right.bytes),
  };

  // ---- Training ----

  const NOWHERE = -1;
  const pairKey = (leftId, rightId) => leftId * 2 ** 24 + rightId;

  /**
   * The distinct words laid end to end, in order of first occurrence, as a linked list of tokens.
   * A place is the index of a base symbol, and a token lives at the place where it starts.
   *
   * A pair gains places only in the one left-to-right pass that makes the newer of its tokens,
   * so each set of places stays in ascending order.
   */
  class Corpus {
    token = [];
    weight = [];
    before = [];
    after = [];
    pairs = new Map();
    /** How many tokens the whole text now takes. */
    length = 0;

    addWord(tokens, count) {
      tokens.forEach((token, index) => {
        const place = this.token.push(token) - 1;
        this.weight.push(count);
        this.before.push(index > 0 ? place - 1 : NOWHERE);
        this.after.push(index < tokens.length - 1 ? place + 1 : NOWHERE);
        if (index > 0) this.count(place - 1, +1);
      });
      this.length += tokens.length * count;
    }

    /** Add (+1) or take away (-1) the pair that starts at `place`, if one does. */
    count(place, sign) {
      if (place === NOWHERE || this.after[place] === NOWHERE) return;
      const left = this.token[place];
      const right = this.token[this.after[place]];
      const key = pairKey(left.id, right.id);
      if (!this.pairs.has(key)) this.pairs.set(key, { left, right, count: 0, places: new Set() });
      const pair = this.pairs.get(key);
      pair.count += sign * this.weight[place];
      if (sign > 0) pair.places.add(place);
      else pair.places.delete(place);
      if (pair.count === 0) this.pairs.delete(key);
    }

    mostFrequent() {
      let top = 0;
      let rivals = [];
      for (const pair of this.pairs.values()) {
        if (pair.count > top) [top, rivals] = [pair.count, []];
        if (pair.count === top) rivals.push(pair);
      }
      return rivals;
    }

    merge(pair, merged) {
      // The set shrinks as we go, which skips the second pair of "aaa".
      for (const place of pair.places) {
        const second = this.after[place];
        const next = this.after[second];
        for (const old of [this.before[place], place, second]) this.count(old, -1);
        this.token[place] = merged;
        this.after[place] = next;
        if (next !== NOWHERE) this.before[next] = place;
        for (const fresh of [this.before[place], place]) this.count(fresh, +1);
        this.length -= this.weight[place];
      }
    }
  }

  /**
   * Count adjacent pairs, merge the most frequent, and repeat. `onMerge` hears how many are done.
   *
   * Ids run through `alphabet` and then `merges`. A merge has the ids `left` and `right`, its
   * `count`, and `tied`: how many other pairs had that count.
   */
  function train(text, options, onMerge = () => {}) {
    const { merges: wanted, base = "bytes", split = "o200k", ties = "first-seen" } = options;
    if (!Number.isSafeInteger(wanted) || wanted < 0) {
      throw new RangeError(`merges must be a whole number of at least 0, not ${wanted}.`);
    }
    const symbolsOf = choose("base", base, BASES);
    const rule = choose("tie rule", ties, TIES);
    const beats = (a, b) => (rule(a, b, base) || firstPlace(a) - firstPlace(b)) < 0;

    const counts = new Map();
    for (const word of pieces(text, split)) counts.set(word, (counts.get(word) ?? 0) + 1);
    const seen = [...new Set(symbolsOf([...counts.keys()].join("")))].sort();
    const alphabet = base === "bytes" ? ALL_BYTES : seen;
    const baseTokens = new Map(alphabet.map((bytes, id) => [bytes, { id, bytes, size: 1 }]));
    const corpus = new Corpus();
    for (const [word, count] of counts) {
      const tokens = symbolsOf(word).map((symbol) => baseTokens.get(symbol));
      corpus.addWord(tokens, count);
    }
    const lengthBefore = corpus.length;

    const merges = [];
    while (merges.length < wanted && corpus.pairs.size > 0) {
      const rivals = corpus.mostFrequent();
      const best = rivals.reduce((leader, pair) => (beats(pair, leader) ? pair : leader));
      const id = alphabet.length + merges.length;
      const { left, right, count } = best;
      merges.push({ left: left.id, right: right.id, count, tied: rivals.length - 1 });
      corpus.merge(best, { id, bytes: joined(best), size: size(best) });
      onMerge(merges.length);
    }
    return {
      options: { merges: wanted, base, split, ties },
      alphabet,
      merges,
      text: { symbols: seen, lengthBefore, lengthAfter: corpus.length },
    };
  }

  // ---- Using a model ----

  const vocabularySize = (model) => model.alphabet.length + model.merges.length;

  /** A function from an id to its token. An unseen character's id lies past the vocabulary. */
  function speller(model) {
    const tokens = [...model.alphabet];
    for (const { left, right } of model.merges) tokens.push(tokens[left] + tokens[right]);
    return (id) => tokens[id] ?? toToken(String.fromCodePoint(id - tokens.length));
  }

  /** The `ids` of a text before any merge, then after each `merge` (from 1) that changes them. */
  function* stages(model, text) {
    const { alphabet, merges, options } = model;
    const baseIds = new Map(alphabet.map((symbol, id) => [symbol, id]));
    const idOf = (symbol) =>
      baseIds.get(symbol) ?? vocabularySize(model) + toText(symbol).codePointAt(0);
    const ranks = new Map(merges.map(({ left, right }, rank) => [pairKey(left, right), rank]));
    let words = pieces(text, options.split).map((word) => BASES[options.base](word).map(idOf));

    for (let merge = 0; ; ) {
      yield { merge, ids: words.flat() };
      let rank = Infinity;
      for (const word of words) {
        for (let at = 1; at < word.length; at++) {
          rank = Math.min(rank, ranks.get(pairKey(word[at - 1], word[at])) ?? Infinity);
        }
      }
      if (rank === Infinity) return;
      words = words.map((word) => replace(word, merges[rank], alphabet.length + rank));
      merge = rank + 1;
    }
  }

  function replace(word, { left, right }, merged) {
    const result = [];
    for (const id of word) {
      if (id === right && result.at(-1) === left) result[result.length - 1] = merged;
      else result.push(id);
    }
    return result;
  }

  function encode(model, text) {
    let ids;
    for ({ ids } of stages(model, text));
    return ids;
  }

  /** The model as a file that tokaudit loads. */
  function save({ options, alphabet, merges }) {
    const file = {
      format: "tokaudit-bpe",
      version: 1,
      options,
      alphabet: options.base === "bytes" ? null : toText(alphabet.join("")),
      merges: merges.map(({ left, right, count, tied }) => [left, right, count, tied]),
    };
    return JSON.stringify(file) + "\n";
  }

  function choose(kind, name, table) {
    if (Object.hasOwn(table, name)) return table[name];
    throw new RangeError(`there is no ${kind} "${name}". Use ${Object.keys(table).join(", ")}.`);
  }

  return { train, encode, stages, pieces, speller, vocabularySize, toText, save };
}

if (typeof module === "object") {
  const table = require("node:fs").readFileSync(`${__dirname}/../../bpe/split/unicode16.txt`, "ascii");
  module.exports = makeBpe(table);
}
