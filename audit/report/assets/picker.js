// Ranks the tokenizers for the languages that a reader picks, from the cells of the ranking table.

/** "a, b and c", with semicolons where a name such as "Arabic, Standard" holds a comma. */
function listed(names) {
  const separator = names.some((name) => name.includes(",")) ? "; " : ", ";
  return [names.slice(0, -1).join(separator), names.at(-1)].filter(Boolean).join(" and ");
}

function mean(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
}

function languageOf(row) {
  const cells = [...row.cells].slice(2).map((cell) => ({
    cell,
    rank: Number(cell.dataset.rank) || null,
    cost: Number(cell.dataset.value),
    lossy: cell.classList.contains("lossy"),
  }));
  // Tokenizers that share a rank count as equally cheap, so noise never sets one above another.
  for (const own of cells) {
    own.level = Math.min(...cells.filter(({ rank }) => rank === own.rank).map(({ cost }) => cost));
  }
  return { name: row.cells[0].textContent.trim(), cells };
}

/** One entry for each tokenizer, best first. One that any language leaves unranked has no place. */
function standings(headings, languages) {
  const entries = headings.map((heading, column) => {
    const cells = languages.map((language) => language.cells[column]);
    return {
      heading,
      name: heading.dataset.name,
      cells,
      ranked: cells.every((cell) => cell.rank),
      cost: mean(cells.map((cell) => cell.cost)),
      level: mean(cells.map((cell) => cell.level)),
      lost: languages.filter((_, i) => cells[i].lossy).map((language) => language.name),
    };
  });
  const ranked = entries.filter((entry) => entry.ranked);
  for (const entry of ranked) {
    entry.place = 1 + ranked.filter((other) => other.level < entry.level - 1e-9).length;
  }
  ranked.sort((a, b) => a.place - b.place || a.cost - b.cost);
  return [...ranked, ...entries.filter((entry) => !entry.ranked)];
}

function verdict(entries, languages) {
  const names = (items) => listed(items.map((item) => item.name));
  const these = languages.length > 4 ? `these ${languages.length} languages` : names(languages);
  const first = entries.filter((entry) => entry.place === 1);
  const average = languages.length > 1 ? " on average" : "";
  const sentences = [];
  if (first.length === 0) {
    sentences.push(`No tokenizer is ranked in all of ${these}.`);
  } else if (first.length === 1) {
    const rivals = entries.filter((entry) => entry.ranked).length > 1;
    const claim = rivals ? `ranks first${average}` : "is the only tokenizer that can be ranked";
    sentences.push(`For ${these}, ${names(first)} ${claim}.`);
  } else {
    sentences.push(`For ${these}, ${names(first)} share first place${average}.`);
  }
  for (const entry of entries.filter(({ lost }) => lost.length)) {
    sentences.push(`${entry.name} loses text in ${listed(entry.lost)}.`);
  }
  return sentences.join(" ");
}

function standingsTable(entries, languages) {
  const several = languages.length > 1;
  const head = (text, className) => element("th", { scope: "col", className }, text);
  const rows = entries.map((entry) => {
    const shared = entries.filter((other) => other.place === entry.place).length > 1;
    const place = entry.ranked ? `${entry.place}${shared ? "=" : ""}` : "–";
    const label = [...entry.heading.querySelectorAll("i, bdi")].map((e) => e.cloneNode(true));
    const extra = (100 * (entry.cost - 1)).toFixed(entry.cost < 1.01 ? 1 : 0);
    const cells = entry.cells.map(({ cell }) => {
      const copy = cell.cloneNode(true);
      if (cell.title) copy.append(element("small", {}, cell.title));
      return copy;
    });
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, element("b", { className: "place" }, place), ...label),
      ...(several ? [element("td", {}, entry.ranked ? `+${extra}%` : "–")] : []),
      ...cells,
    );
  });
  const headings = [
    head("Rank", "text"),
    ...(several ? [head("Average", "number")] : []),
    ...languages.map((language) => head(language.name, "number")),
  ];
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...rows),
  );
}

function offerPicker(ranking) {
  const picker = ranking.querySelector(".picker");
  const select = picker.querySelector("select");
  const headings = [...ranking.querySelectorAll(".listing th[data-name]")];
  const rows = [...ranking.querySelectorAll(".listing tbody tr")];
  const nameOf = (row) => row.cells[0].textContent.trim();
  const picked = new Set();

  function chip(row) {
    const onclick = () => {
      pick(row, false);
      select.focus();
    };
    const ariaLabel = `Remove ${nameOf(row)}`;
    return element("button", { type: "button", ariaLabel, onclick }, nameOf(row));
  }

  function show() {
    const languages = [...picked].map(languageOf);
    const entries = picked.size ? standings(headings, languages) : [];
    picker.querySelector(".picked").replaceChildren(...[...picked].map(chip));
    picker.querySelector(".verdict").textContent = picked.size
      ? verdict(entries, languages)
      : "Add some here, or tick them below, to rank the tokenizers for them together.";
    const result = picker.querySelector(".scroll");
    result.hidden = !picked.size;
    result.replaceChildren(standingsTable(entries, languages));
  }

  function pick(row, wanted) {
    row.querySelector("input").checked = wanted;
    if (wanted) picked.add(row);
    else picked.delete(row);
    show();
  }

  const byName = [...rows].sort((a, b) => collator.compare(nameOf(a), nameOf(b)));
  select.append(...byName.map((row, index) => new Option(nameOf(row), index)));
  // A button confirms the choice, since typing a name passes through other languages on the way.
  const add = () => select.value && pick(byName[select.value], true);
  picker.querySelector(".add").onclick = add;
  select.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add();
  };
  for (const row of rows) {
    const box = row.querySelector("input");
    box.hidden = false;
    box.onchange = () => pick(row, box.checked);
    if ("picked" in row.dataset) pick(row, true);
  }
  picker.hidden = false;
  show();
}

for (const ranking of document.querySelectorAll(".ranking")) offerPicker(ranking);
