// One cell's attempts: a list, the chosen attempt, and another one beside it.
const attemptName = (attempt) => `${attempt.case ?? ""} #${attempt.n}`.trim();

function openAttempts(evaluation, cell, attempts) {
  const dialog = $("attempts");
  const panes = el("div", { class: "panes" });
  const list = el("nav", { "aria-label": "Attempts" });
  const beside = el("select", { id: "beside", "aria-label": "Compare with", onchange: () => draw() });
  const order = ["fail", "infra error", "pass", "cancelled", "skipped"];
  const sorted = [...attempts].sort((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome));
  let chosen;
  let others;

  function draw() {
    const other = others[beside.value];
    panes.replaceChildren(pane(cell, chosen), ...(other ? [pane(...other)] : []));
    for (const button of list.children) button.setAttribute("aria-pressed", button.attempt === chosen);
  }

  function choose(attempt) {
    chosen = attempt;
    const all = evaluation.cells.flatMap((each) => each.attempts.map((one) => [each, one])).filter(([, one]) => one !== attempt);
    const sameCase = all.filter(([, one]) => one.case === attempt.case);
    // An attempt that went the other way is the one worth seeing first.
    others = (sameCase.length ? sameCase : all)
      .sort(([, a], [, b]) => (a.outcome === attempt.outcome) - (b.outcome === attempt.outcome))
      .slice(0, 200);
    beside.replaceChildren(
      el("option", { value: "" }, "Side by side with…"),
      ...others.map(([each, one], n) => el("option", { value: n }, `${one.outcome} · ${each.label} · ${attemptName(one)}`)),
    );
    beside.hidden = !others.length;
    draw();
  }

  paged(list, sorted, (attempt) => {
    const button = el("button", { type: "button", onclick: () => choose(attempt) }, attemptName(attempt), badge(attempt.outcome));
    return Object.assign(button, { attempt });
  });
  const close = el("button", { type: "button", onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(el("div", { class: "bar" }, el("h2", {}, evaluation.name), beside, close), list, panes);
  choose(sorted[0]);
  dialog.showModal();
}

function pane(cell, attempt) {
  const detail = data.details[attempt.id] || briefDetail(attempt);
  const section = (title, items) => items.length > 0 && [el("h3", {}, title), items];
  const item = (word, ...children) => el("div", { class: `item ${tone(word)}` }, children);
  const problem = (each) => item(attempt.outcome, el("b", {}, each.cause), el("pre", {}, each.message), each.trace && el("pre", { class: "soft" }, each.trace), soft(each.at));
  const assertions = [...attempt.assertions].sort((a, b) => (a.status === "passed") - (b.status === "passed"));
  const facts = [
    ...Object.entries(attempt.scores || {}).map(([name, value]) => `score ${name}: ${value ?? "not finite"}`),
    ...Object.entries(attempt.observations).map(([name, value]) => `${name}: ${JSON.stringify(value)}`),
    ...[...new Set(attempt.turns.flatMap((turn) => turn.ignored || []))].map((folder) => `left out of the diff: ${folder}`),
    ...Object.entries(attempt.mcpStartSeconds || {}).map(([name, time]) => `MCP server ${name} started in ${duration(time)}`),
    ...(attempt.egress || []).map((each) => `${each.allowed ? "reached" : "refused"} ${each.host}:${each.port} ×${each.count}`),
  ];
  return el(
    "article",
    { class: "card pane" },
    el("div", {}, badge(attempt.outcome), " ", el("b", {}, `${cell.label} · ${attemptName(attempt)}`)),
    soft(attempt.id, duration(attempt.seconds || 0), tokens(attempt.usage) && `${number(tokens(attempt.usage))} tokens`,
      cost(attempt.usage), attempt.carriedFrom && `adopted from ${attempt.carriedFrom}`),
    section("Why it ended", [attempt.error, attempt.cleanupError].filter(Boolean).map(problem)),
    section("Assertions", assertions.map((each) => item(
      each.status,
      el("code", {}, `${each.matcher} ${each.label} `), badge(each.status),
      each.message && el("pre", {}, each.message),
      each.expected && el("pre", {}, `expected: ${each.expected}`),
      each.actual && el("pre", {}, `actual:   ${each.actual}`),
      soft(each.at),
    ))),
    section("Transcript", detail.messages.map(message)),
    section("Diff", detail.diff ? [diffView(detail.diff)] : []),
    section("Recorded", facts.map((fact) => el("pre", {}, fact))),
    section("Log", detail.log ? [el("pre", {}, detail.log)] : []),
    attempt.built !== undefined && soft(`Its workspace: fairtrial shell ${attempt.id}`),
    attempt.artifacts && soft(`Whole files: ${attempt.artifacts}`),
  );
}

function briefDetail(attempt) {
  const messages = attempt.turns.flatMap((turn) => [
    { role: "user", text: turn.prompt },
    { role: "assistant", text: turn.text },
    ...["output", "interrupt"].map((role) => ({ role, text: turn[role] === null ? "" : JSON.stringify(turn[role]) })),
  ]);
  return { messages: messages.filter((each) => each.text) };
}

function message(each) {
  return el(
    "div",
    { class: `item message ${each.failed ? "bad" : each.role}` },
    soft(each.role, each.name),
    each.input && el("pre", {}, el("b", {}, each.input)),
    el("pre", {}, each.text),
  );
}

function diffView(patch) {
  const kind = (line) => (/^(diff |@@|--- |\+\+\+ )/.test(line) ? "plain" : { "+": "good", "-": "bad" }[line[0]] || "");
  return el("pre", { class: "diff" }, patch.trimEnd().split("\n").map((line) => el("span", { class: kind(line) }, line)));
}
