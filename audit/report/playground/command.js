// The `tokaudit train` command that learns the page's model, and the file that it reads.
"use strict";

const command = (() => {
  const TEXT_FILE = "playground-text.txt";
  const MODEL_FILE = "playground-model.json";
  // The most that tokaudit reads as one text.
  const MOST_BYTES = 16 * 2 ** 20;
  // A character that is no space to Python's `str.isspace`.
  const NOT_BLANK = /[^\p{White_Space}\x1c-\x1f]/u;

  /** The command, in groups that read best unbroken. No shell needs quotes around any of them. */
  const words = ({ merges, base, split, ties }) => [
    "tokaudit train",
    TEXT_FILE,
    "--unit file",
    `--merges ${merges}`,
    `--base ${base}`,
    `--split ${split}`,
    `--ties ${ties}`,
    `-o ${MODEL_FILE}`,
  ];

  /** Why the command would refuse this text, or "". */
  function fault(text, bytes) {
    if (!NOT_BLANK.test(text)) return "The command needs a text with more than white space in it.";
    return bytes > MOST_BYTES ? "Over 16 MiB, the command needs --unit line, not --unit file." : "";
  }

  // tokaudit drops one byte order mark, and without one it takes a file that starts with "BZh" for
  // bzip2 and a file with a zero byte for binary.
  const fileContent = (text) => (/^\ufeff|^BZh|\0/.test(text) ? `\ufeff${text}` : text);

  return { TEXT_FILE, MODEL_FILE, words, fault, fileContent };
})();
