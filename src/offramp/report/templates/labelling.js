const MOST_LISTED = 24;
const element = (id) => document.getElementById(id);
const content = JSON.parse(element("content").textContent);
const { classes, questions, noClass } = content;
const [earlier, examples, guarded] = [content.earlier, content.examples, content.guarded].map((pairs) => new Map(pairs));
const checksums = new Map(questions.map(({ path, checksum }) => [path, checksum]));
const search = element("search");

// Answers

// Local files may share one storage, so the key names this file.
const storageKey = JSON.stringify(["offramp labels", location.pathname, content.dataset]);
let at = 0;
/** By path: the `label` given here, or null if cleared; the label that it `replaces`; the image's `checksum`. */
let changes = new Map();

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    element("forgetful").hidden = false;
  }
}

/** A rerun rewrites this page. The answers file then outranks what is stored, and a path may hold a new image. */
function stillApplies([path, { label, replaces, checksum }]) {
  const isKnown = label === null || label === noClass || classes.includes(label);
  return isKnown && replaces === earlier.get(path) && checksum === (checksums.get(path) ?? checksum);
}

function restore() {
  withStorage((storage) => (changes = new Map(JSON.parse(storage.getItem(storageKey) ?? "[]").filter(stillApplies))));
}

function store() {
  withStorage((storage) => storage.setItem(storageKey, JSON.stringify([...changes])));
}

const labelOf = (path) => (changes.has(path) ? changes.get(path).label : (earlier.get(path) ?? null));

function answer(label) {
  const { path, checksum } = questions[at];
  changes.set(path, { label, replaces: earlier.get(path), checksum });
  store();
  goTo(label === null ? at : at + 1);
}

function save() {
  const cell = (text) => `"${(guarded.get(text) ?? text).replaceAll('"', '""')}"`;
  const paths = [...new Set([...earlier.keys(), ...changes.keys()])].filter((path) => labelOf(path) !== null);
  const rows = paths.map((path) => `${cell(path)},${cell(labelOf(path))}\r\n`);
  // Without the byte-order mark, Excel does not take the file for UTF-8.
  const file = new Blob(["\ufeffpath,label\r\n", ...rows], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "answers.csv" }).click();
}

// Finding a class

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const plainNames = classes.map(plain);
const areDigits = classes.every((name) => /^\d$/.test(name));

/** Return the classes that have every typed word: the exact name, then names that start so, then the shortest. */
function matches(typed) {
  const wanted = plain(typed).trim();
  const words = wanted.split(/[\s_-]+/);
  const rank = (index) => (classes[index] === typed ? 0 : plainNames[index].startsWith(wanted) ? 1 : 2);
  return [...classes.keys()]
    .filter((index) => words.every((word) => plainNames[index].includes(word)))
    .sort((a, b) => rank(a) - rank(b) || classes[a].length - classes[b].length);
}

// Showing

function choiceButton(index, key) {
  const button = document.createElement("button");
  const caption = document.createElement("span");
  if (examples.has(index)) button.append(Object.assign(new Image(), { src: examples.get(index), alt: "" }));
  if (key) caption.append(Object.assign(document.createElement("kbd"), { textContent: key }), " ");
  caption.append(classes[index]);
  button.append(caption);
  Object.assign(button.dataset, { label: classes[index], key });
  button.ariaPressed = labelOf(questions[at].path) === classes[index];
  button.onclick = () => answer(classes[index]);
  return button;
}

function showChoices() {
  const { path, suggestions } = questions[at];
  if (search.value) {
    const found = matches(search.value);
    element("choices").replaceChildren(...found.slice(0, MOST_LISTED).map((index) => choiceButton(index, "")));
    element("listed").textContent =
      found.length > MOST_LISTED ? `${MOST_LISTED} of ${found.length} matches. Type more.` : found.length ? "" : "No class matches.";
    highlight(0);
  } else {
    const listed = [...new Set([...suggestions, classes.indexOf(labelOf(path))])].filter((index) => index >= 0);
    // Where the classes are digits, 1 must not mean the first of them.
    const key = (index, place) => (areDigits ? classes[index] : place < 9 ? String(place + 1) : "");
    element("choices").replaceChildren(...listed.map((index, place) => choiceButton(index, key(index, place))));
    element("listed").textContent = examples.size ? "Likely classes, by name. Each picture is an example of its class." : "Likely classes, by name.";
  }
}

function highlight(step) {
  const buttons = [...element("choices").children];
  const now = Math.max(buttons.findIndex((button) => button.classList.contains("highlighted")), 0);
  const next = (now + step + buttons.length) % buttons.length;
  buttons.forEach((button, place) => button.classList.toggle("highlighted", place === next));
  buttons[next]?.scrollIntoView({ block: "nearest" });
}

function leaveSearch() {
  search.value = "";
  search.blur();
}

/** One place past the last question is the end. */
function goTo(place) {
  at = Math.min(Math.max(place, 0), questions.length);
  const question = questions[at];
  const labelled = questions.filter(({ path }) => labelOf(path) !== null).length;
  history.replaceState({ path: question?.path ?? null }, "");
  leaveSearch();
  element("count").textContent =
    (question ? `Image ${at + 1} of ${questions.length}. ` : "") + (questions.length ? `${labelled} labelled.` : "");
  document.querySelector("progress").value = labelled;
  element("back").disabled = at === 0;
  element("question").hidden = element("skip").disabled = !question;
  element("end").hidden = Boolean(question);
  if (question) {
    element("picture").src = question.picture;
    element("path").textContent = question.path;
    element("none").ariaPressed = labelOf(question.path) === noClass;
    element("clear").disabled = labelOf(question.path) === null;
    showChoices();
  }
}

// Controls

function searchAction(key) {
  const pick = () => document.querySelector(".highlighted")?.click();
  return { Enter: pick, ArrowDown: () => highlight(1), ArrowUp: () => highlight(-1), Escape: () => goTo(at) }[key];
}

function pageAction(key) {
  const moves = { ArrowLeft: "back", Backspace: "back", ArrowRight: "skip" };
  const id = (at < questions.length ? { ...moves, "-": "none", Delete: "clear" } : moves)[key];
  if (id) return () => element(id).click();
  if (at === questions.length) return null;
  if (key === "/") return () => search.focus();
  if (!/^\d$/.test(key)) return null;
  return () => (areDigits && classes.includes(key) ? answer(key) : document.querySelector(`[data-key="${key}"]`)?.click());
}

document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.isComposing || event.altKey) return;
  const isCommand = event.ctrlKey || event.metaKey;
  const action = isCommand ? key.toLowerCase() === "s" && save : target === search ? searchAction(key) : pageAction(key);
  if (action) {
    event.preventDefault();
    // A key that is held down must not label images unseen.
    if (!event.repeat || key.startsWith("Arrow")) action();
  } else if (!isCommand && /^\p{L}$/u.test(key)) {
    search.focus();
  }
};
search.oninput = showChoices;
element("back").onclick = () => goTo(at - 1);
element("skip").onclick = () => goTo(at + 1);
element("none").onclick = () => answer(noClass);
element("clear").onclick = () => answer(null);
element("save").onclick = save;
// The page is open in another tab too.
window.onstorage = () => {
  restore();
  goTo(at);
};

restore();
store();
const wasAt = questions.findIndex(({ path }) => path === history.state?.path);
const firstOpen = questions.findIndex(({ path }) => labelOf(path) === null);
goTo([wasAt, firstOpen, questions.length].find((place) => place >= 0));
