// Reads a JSON list of jobs, and prints the answer of bpe.js to each.
// {text, split} gives the lengths of the pieces. {text, options, probe} trains and encodes.
"use strict";

const bpe = require("../../../audit/report/playground/bpe.js");

function answer({ text, split, options, probe = "" }) {
  if (split) return bpe.pieces(text, split).map((piece) => [...piece].length);
  try {
    const model = bpe.train(text, options);
    const stages = [...bpe.stages(model, probe)];
    return { file: bpe.save(model), ids: bpe.encode(model, probe), stages, ...model.text };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { error: error.message };
  }
}

const chunks = [];
process.stdin.on("data", (chunk) => chunks.push(chunk));
process.stdin.on("end", () => {
  process.stdout.write(JSON.stringify(JSON.parse(Buffer.concat(chunks)).map(answer)));
});
