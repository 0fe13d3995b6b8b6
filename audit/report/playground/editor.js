// The box of training text. A browser lays out all of a textarea at once, which takes seconds for
// a megabyte, so the text is kept here in parts and the box holds one of them.
"use strict";

const editor = (() => {
  const PART_CHARACTERS = 5000;
  const PART_LINES = 200;
  // In a shorter last part, selecting a word could be taken for "select all".
  const LEAST_CHARACTERS = 100;

  const box = byId("text");
  const pager = new Pager("text-pager", (by) => {
    if (parts[shown + by] !== undefined) show(shown + by);
  });
  let parts = [box.value];
  let shown = 0;
  /** The parts from before an edit replaced them all. The browser's undo knows only the box. */
  let replaced;
  /** What the box held before the reader's edits. Any earlier history is of another text. */
  let unedited = box.value;
  let mayRedo = false;

  /** Where the part that begins at `start` ends: after a line or a word if it can. */
  function partEnd(text, start) {
    const most = text.slice(start, start + PART_CHARACTERS);
    const lines = most.split("\n", PART_LINES + 1);
    if (lines.length > PART_LINES) return start + lines.slice(0, -1).join("\n").length + 1;
    if (start + most.length === text.length) return text.length;
    const gap = ["\n", " "].map((end) => most.lastIndexOf(end)).find((at) => at > most.length / 2);
    if (gap) return start + gap + 1;
    const cutsCharacter = text.codePointAt(start + most.length - 1) > 0xffff;
    return start + most.length - (cutsCharacter ? 1 : 0);
  }

  function show(index) {
    shown = index;
    box.value = unedited = parts[shown];
    mayRedo = false;
    box.setSelectionRange(0, 0);
    box.scrollTop = 0;
    drawPager();
  }

  function drawPager() {
    const label = `Part ${number(shown + 1)} of ${number(parts.length)}`;
    pager.draw(label, shown === 0, shown === parts.length - 1);
  }

  // A textarea does this to its own value, so every part must be so already.
  const withLineFeeds = (text) => text.replace(/\r\n?/g, "\n");

  /** Replace the whole text, and show the part that holds `caret`. */
  function write(written, caret = 0) {
    const text = withLineFeeds(written);
    const starts = [0];
    for (let end = partEnd(text, 0); end < text.length - LEAST_CHARACTERS; ) {
      starts.push(end);
      end = partEnd(text, end);
    }
    parts = starts.map((start, at) => text.slice(start, starts[at + 1]));
    replaced = undefined;
    show(starts.findLastIndex((start) => start <= caret));
    box.setSelectionRange(caret - starts[shown], caret - starts[shown]);
  }

  const read = () => parts.join("");

  /** "Select all" means the whole text, and not just the part in the box. */
  const selectsAllParts = () =>
    parts.length > 1 &&
    box.textLength >= LEAST_CHARACTERS &&
    box.selectionEnd - box.selectionStart === box.textLength;

  function insert(text) {
    const before = parts.slice(0, shown).join("") + box.value.slice(0, box.selectionStart);
    const after = box.value.slice(box.selectionEnd) + parts.slice(shown + 1).join("");
    write(before + text + after, before.length + text.length);
    box.scrollTop = (box.scrollHeight * box.selectionEnd) / box.textLength - box.clientHeight / 2;
    box.dispatchEvent(new Event("input"));
  }

  // Pasting, dropping and a phone's keyboard all come through here.
  box.addEventListener("beforeinput", (event) => {
    if (event.inputType.startsWith("history")) {
      const isStale = event.inputType === "historyUndo" ? box.value === unedited : !mayRedo;
      if (isStale) event.preventDefault();
      return;
    }
    mayRedo = true;
    if (selectsAllParts()) {
      replaced = { parts, shown };
      [parts, shown] = [[box.value], 0];
    }
    const text = event.data ?? "";
    const overflows = box.textLength + text.length > 2 * PART_CHARACTERS;
    if (event.cancelable && text && (overflows || partEnd(text, 0) < text.length)) {
      event.preventDefault();
      insert(withLineFeeds(text));
    }
  });
  box.addEventListener("input", (event) => {
    if (event.inputType === "historyUndo" && box.value === replaced?.parts[replaced.shown]) {
      ({ parts, shown } = replaced);
      [replaced, mayRedo] = [undefined, false];
    }
    parts[shown] = box.value;
    drawPager();
  });
  for (const type of ["copy", "cut"]) {
    box.addEventListener(type, (event) => {
      if (!selectsAllParts()) return;
      event.preventDefault();
      event.clipboardData.setData("text/plain", read());
      if (type === "copy") return;
      write("");
      box.dispatchEvent(new Event("input"));
    });
  }

  return { read, write };
})();
