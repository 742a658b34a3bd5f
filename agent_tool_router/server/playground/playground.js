// Whatever comes from a tool or a request reaches the page as text, never as markup.

const SIGNALS = {
  encoder: "What the request means",
  lexical: "The words that it shares with the tool",
  context: "The earlier messages",
  history: "How the tool relates to those called",
  assistant: "The agent's latest text",
  results: "The latest results",
  system: "The system prompt",
  usage: "Like requests in the logs",
  transitions: "What followed the last tool in the logs",
  next_tool: "The next step, as learned from the logs",
  hints: "The examples, needs and tasks in the hints",
};
const TYPING_PAUSE_MS = 150;

const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const called = [];

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(share * 100)}%`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(path, signal, body) {
  const headers = { "Content-Type": "application/json" };
  if ($("token").value) headers.Authorization = `Bearer ${$("token").value.trim()}`;
  const method = body ? "POST" : "GET";
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  if (response.status === 401) {
    $("token-field").hidden = false;
    throw new Error("Enter this server's token.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// A new call cancels the one before, so that a slow answer cannot replace a later one.
function latestOnly(task) {
  let running;
  return async () => {
    running?.abort();
    const { signal } = (running = new AbortController());
    await new Promise((resume) => setTimeout(resume, TYPING_PAUSE_MS));
    try {
      if (!signal.aborted) await task(signal);
    } catch (error) {
      if (signal.aborted) return;
      $("error").textContent = error.message;
      show("error");
    }
  };
}

function show(panel) {
  for (const id of ["empty", "error", "result"]) $(id).hidden = id !== panel;
}

function ownTools() {
  try {
    return $("tools").value.trim() ? JSON.parse($("tools").value) : undefined;
  } catch (error) {
    throw new Error(`Your tools are not JSON: ${error.message}`);
  }
}

const route = latestOnly(async (signal) => {
  $("k-value").textContent = $("k").value;
  if (!$("query").value.trim()) return show("empty");
  const started = performance.now();
  const answer = await ask("route", signal, {
    query: $("query").value,
    k: Number($("k").value),
    history: called,
    context: $("context").value.split("\n"),
    tools: ownTools(),
  });
  $("time").textContent = `${count(Math.round(performance.now() - started))} ms`;
  drawSummary(answer);
  drawHistory(answer.unknown_history);
  $("ranking").replaceChildren(...answer.tools.map(drawMatch));
  show("result");
});

const suggest = latestOnly(async (signal) => {
  const catalog = await ask(`tools?${new URLSearchParams({ contains: $("called").value })}`, signal);
  $("catalog").textContent = `Serving ${plural(catalog.count, "tool")}`;
  const names = $("tools").value.trim() ? [] : catalog.names;
  $("names").replaceChildren(...names.map((name) => element("option", { value: name })));
});

function drawSummary({ savings, confidence, no_tool_fits }) {
  const { tools, names_only, tokens_before, tokens_after, tokens_saved } = savings;
  $("saved").textContent = count(tokens_saved);
  $("saved-detail").textContent = `${count(tokens_after)} to send instead of ${count(tokens_before)}`;
  $("confidence").textContent = percent(confidence);
  $("verdict").textContent = no_tool_fits ? "No tool fits this request" : "A tool fits this request";
  $("result").classList.toggle("no-fit", no_tool_fits);

  let counted = "on each tool's name, description and schema";
  if (names_only === tools) counted = "on names alone: these tools have no descriptions or schemas";
  else if (names_only) counted += ` (a name alone for ${count(names_only)} of them)`;
  $("basis").textContent =
    `Tokens are an estimate, against sending all ${plural(tools, "tool")}, counted ${counted}.`;
}

function drawMatch(tool) {
  const row = $("match").content.cloneNode(true);
  const part = (name) => row.querySelector(`.${name}`);
  part("name").textContent = tool.name;
  part("description").textContent = tool.description;
  part("cost").textContent = plural(tool.tokens, "token");
  part("score").textContent = percent(tool.score);
  part("bar").style.width = `${tool.score * 100}%`;
  for (const [signal, share] of Object.entries(tool.signals)) {
    if (share < 0.005) continue;
    const label = element("span", { title: SIGNALS[signal] ?? "" });
    label.textContent = `${signal.replace("_", " ")} ${percent(share)}`;
    const segment = element("span", { title: label.textContent });
    segment.style.flexGrow = share;
    label.dataset.signal = segment.dataset.signal = signal;
    part("shares").append(label);
    part("bar").append(segment);
  }
  row.querySelector("button").onclick = () => changeHistory(called.length, 0, tool.name);
  return row;
}

function drawHistory(unknown = []) {
  $("history").replaceChildren(
    ...called.map((name, position) => {
      const chip = element("button", { type: "button", title: "Remove" }, name);
      chip.classList.toggle("unknown", unknown.includes(name));
      chip.onclick = () => changeHistory(position, 1);
      return element("li", {}, chip);
    }),
  );
}

function changeHistory(position, removed, ...added) {
  called.splice(position, removed, ...added);
  drawHistory();
  route();
}

function addTypedName() {
  const name = $("called").value.trim();
  $("called").value = "";
  if (name) changeHistory(called.length, 0, name);
}

for (const id of ["query", "context", "k", "tools", "token"]) $(id).addEventListener("input", route);
for (const id of ["called", "tools", "token"]) $(id).addEventListener("input", suggest);
$("add").onclick = addTypedName;
$("called").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) addTypedName();
};
$("form").onsubmit = (event) => event.preventDefault();
route();
suggest();
