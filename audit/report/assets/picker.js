// Answers for the languages that a reader picks, from their cards: by the sum of their tokens.

/** "a, b and c", with semicolons where a name such as "Arabic, Standard" holds a comma. */
function listed(names) {
  const separator = names.some((name) => name.includes(",")) ? "; " : ", ";
  return [names.slice(0, -1).join(separator), names.at(-1)].filter(Boolean).join(" and ");
}

const percent = (share) => `${(100 * share).toFixed(share >= 0.02 ? 0 : share >= 0.001 ? 1 : 2)}%`;
const money = (amount) => {
  const digits = Math.max(2, 2 - Math.floor(Math.log10(amount || 1)));
  return amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
};

/** The option that a reader means. They are listed with the most widely spoken first. */
function meant(typed, options) {
  const query = folded(typed.trim());
  const terms = (option) => {
    const [codes, ...names] = option.dataset.terms.split("|");
    return [option.value, ...codes.split(" "), ...names].map(folded);
  };
  const tests = [
    (option) => folded(option.value) === query,
    (option) => terms(option).includes(query),
    (option) => folded(option.value).split(/[^\p{L}\p{N}]+/u).includes(query),
    (option) => terms(option).some((term) => term.startsWith(query)),
    (option) => folded(option.value).includes(query),
  ];
  return query ? tests.map((test) => options.find(test)).find(Boolean) : undefined;
}

/** One entry for each bar: the ranked ones from the cheapest, and those that lose text. */
function standings(bars, cards) {
  const entries = bars.map((bar) => {
    const { name, price } = bar.dataset;
    const cuts = cards.map((card) =>
      [...card.querySelectorAll("[data-total]")].find((cut) => cut.dataset.name === name),
    );
    const tokens = cuts.reduce((sum, cut) => sum + Number(cut.dataset.total), 0);
    return {
      ...{ bar, name, tokens, cost: (tokens * Number(price)) / 1e6 },
      firsts: cuts.filter((cut) => cut.dataset.rank === "1").length,
      rewrites: cuts.some((cut) => "rewrites" in cut.dataset),
      lost: cards.filter((_, at) => !cuts[at].dataset.rank).map(titleOf),
    };
  });
  const ranked = entries.filter(({ lost }) => !lost.length);
  const inMoney = ranked.every(({ cost }) => cost >= 0);
  for (const entry of ranked) entry.amount = inMoney ? entry.cost : entry.tokens;
  ranked.sort((a, b) => a.amount - b.amount || a.rewrites - b.rewrites);
  return { ranked, lossy: entries.filter(({ lost }) => lost.length), inMoney };
}

const titleOf = (card) => card.querySelector("h3").textContent;

function sentences({ ranked, lossy, inMoney }, cards, noun) {
  const these = cards.length > 4 ? `these ${cards.length} ${noun}s together` : listed(cards.map(titleOf));
  const [best, second] = ranked;
  const caveats = lossy.map(({ name, lost }) => `${name} loses text in ${listed(lost)}, so it is not ranked.`);
  if (!best) return [`For ${these}, no tokenizer keeps all of the text.`, ...caveats];
  if (best.rewrites) caveats.unshift(`But ${best.name} rewrites some text, such as its spacing, case or Unicode forms.`);
  if (!second) return [`For ${these}, ${best.name} needs ${best.tokens.toLocaleString("en")} token${best.tokens === 1 ? "" : "s"}.`, ...caveats];
  if (second.amount === best.amount) {
    const names = listed(ranked.filter(({ amount }) => amount === best.amount).map(({ name }) => name));
    return [`For ${these}, ${names} ${inMoney ? "cost the same" : "need the same number of tokens"}.`, ...caveats];
  }
  const share = 1 - best.amount / second.amount;
  const saved = `${(100 * share).toFixed(share >= 0.001 ? 1 : 2)}%`;
  const claim = inMoney
    ? `is cheapest at your prices: ${money(best.cost)} for this text, which is ${saved} less`
    : `needs the fewest tokens: ${saved} fewer`;
  const level = ranked.slice(1).filter(({ firsts }) => firsts).map(({ name }) => name);
  let sure = "This has no interval. For one, run the audit with these as --languages.";
  if (cards.some((card) => "few" in card.dataset)) sure = "There is too little text to say how sure that is.";
  else if (!inMoney && best.firsts === cards.length && !level.length) {
    sure = `The 95% interval${cards.length > 1 ? " of each" : ""} bears that out.`;
  } else if (!inMoney && cards.length === 1) sure = `This text cannot tell it from ${listed(level)}.`;
  return [`For ${these}, ${best.name} ${claim} than ${second.name}.`, sure, ...caveats];
}

function answerFor(answer, cards, noun) {
  const bars = [...answer.querySelectorAll(".bars li")];
  const only = element("li");
  only.dataset.name = cards[0].querySelector("[data-total]").dataset.name;
  const found = standings(bars.length ? bars : [only], cards);
  const [verdict, ...caveats] = sentences(found, cards, noun);
  answer.querySelector(".verdict").textContent = verdict;
  answer.querySelector(".caveats").replaceChildren(...caveats.map((line) => element("p", {}, line)));
  for (const entry of bars.length ? [...found.ranked, ...found.lossy] : []) {
    const { bar, tokens, cost, amount, lost } = entry;
    const excess = amount / found.ranked[0]?.amount - 1;
    const figures = [tokens.toLocaleString("en"), cost >= 0 && money(cost)];
    if (excess > 0 && excess < Infinity) figures.push(`+${percent(excess)}`);
    bar.className = amount === found.ranked[0]?.amount && !lost.length ? "best" : "";
    bar.querySelector(".bar").style.setProperty("--length", amount / found.ranked.at(-1)?.amount || 0);
    bar.querySelector(".figure").textContent = lost.length ? "loses text" : figures.filter(Boolean).join(" · ");
    bar.parentNode.append(bar);
  }
}

function offerPicker(picker) {
  const input = picker.querySelector("input");
  const options = [...picker.querySelectorAll("option")];
  const places = ["answer", "cards"].map((id) => document.getElementById(id));
  const originals = places.map((place) => place.cloneNode(true));
  const asked = options.filter(({ dataset }) => dataset.asked).sort((a, b) => a.dataset.asked - b.dataset.asked);
  let picked = history.state?.picked?.map((at) => options[at]).filter(Boolean) ?? asked;
  let everyCard;

  async function loadCards() {
    const blob = await unpacked(document.getElementById("every-card").textContent);
    return element("template", { innerHTML: await blob.text() }).content.children;
  }

  async function show() {
    const chip = (option) => {
      const onclick = () => pick(picked.filter((other) => other !== option));
      return element("button", { type: "button", ariaLabel: `Remove ${option.value}`, onclick }, option.value);
    };
    picker.querySelector(".picked").replaceChildren(...picked.map(chip));
    const chosen = picked.length ? picked : asked.length ? options : [];
    const isAsked = chosen.length === asked.length && chosen.every((option) => asked.includes(option));
    const [wanted, all] = [picked, isAsked || (await (everyCard ??= loadCards()))];
    if (wanted !== picked) return;
    places.forEach((place, at) => place.replaceChildren(...originals[at].cloneNode(true).childNodes));
    if (isAsked) return;
    const cards = chosen.map((option) => all[options.indexOf(option)].cloneNode(true));
    answerFor(places[0], cards, picker.dataset.noun);
    if (picked.length) places[1].replaceChildren(...cards);
  }

  /** Kept with each entry of the history, so that Back and a reload bring the choice back. */
  function remember() {
    history.replaceState({ picked: picked.map((option) => options.indexOf(option)) }, "");
  }

  function pick(wanted) {
    picked = wanted;
    remember();
    input.focus();
    show();
  }

  function add() {
    const option = meant(input.value, options);
    input.setCustomValidity(option ? "" : `This report has no such ${picker.dataset.noun}.`);
    if (!input.reportValidity()) return;
    input.value = "";
    pick([...new Set([...picked, option])]);
  }

  picker.querySelector(".add").onclick = add;
  input.addEventListener("keydown", (event) => event.key === "Enter" && add());
  input.oninput = (event) => {
    input.setCustomValidity("");
    if (!event.inputType || event.inputType === "insertReplacementText") add(); // from the list
  };
  addEventListener("hashchange", remember);
  picker.hidden = false;
  show();
}

document.querySelectorAll(".picker").forEach(offerPicker);
