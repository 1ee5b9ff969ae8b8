// The page itself: totals, lifts, remarks, the matrix and the history.
const run = data.run;
const pastResults = new Map(data.history.evaluations);
const cellLines = new Map(data.cellLines.map(([name, cells]) => [name, new Map(cells)]));
const MOST_COLUMNS = 8;

function drawTitle() {
  document.title = `${run.status} · fairtrial ${run.id}`;
  const tally = data.tally.map(([count, word]) => `${number(count)} ${word}`);
  $("title").append(el("h1", {}, `fairtrial run ${run.id} `, badge(run.status)), soft(...tally, data.stopped));
}

function drawTotals() {
  const { counts, usage, judgeUsage } = run;
  const tile = (name, value, note) => el("div", { class: "card" }, soft(name), el("b", {}, value), soft(note));
  $("totals").append(
    tile("Attempts passed", `${number(counts.pass)} of ${number(counts.pass + counts.fail)}`, uncounted(counts)),
    tile("Cost", cost(usage) || "none", cost(judgeUsage) && `and ${cost(judgeUsage)} for judges`),
    tile("Tokens", number(tokens(usage)), usage.cacheReadTokens && `${number(usage.cacheReadTokens)} read from cache`),
    tile("Time", duration(run.seconds), run.created.replace("T", " ").replace("Z", " UTC")),
  );
}

function liftPlot({ lift, interval, effect, text, on }) {
  // A score has its own scale, so its axis ends at a round number past the interval.
  const widest = Math.max(...[lift, ...(interval ?? [])].map(Math.abs)) || 1;
  const unit = 10 ** Math.floor(Math.log10(widest));
  const reach = on === "pass" ? 1 : Math.ceil(widest / unit) * unit;
  const label = (tick) => (on === "pass" ? tick * 100 : Number((tick * reach).toPrecision(3)));
  const x = (value) => 200 + (value / reach) * 180;
  const line = (name, x1, x2, y1, y2) => svg("line", { class: name, x1, x2, y1, y2 });
  return svg(
    "svg",
    { viewBox: "0 0 400 54", width: 400, class: tone(effect), role: "img", "aria-label": text },
    [-1, -0.5, 0, 0.5, 1].map((tick) => [
      line(tick ? "axis" : "zero", x(tick * reach), x(tick * reach), 2, 36),
      svg("text", { x: x(tick * reach), y: 50 }, `${tick > 0 ? "+" : ""}${label(tick)}`),
    ]),
    lift !== null && interval && line("range", x(interval[0]), x(interval[1]), 19, 19),
    lift !== null && svg("circle", { cx: x(lift), cy: 19, r: 6 }),
  );
}

function drawComparisons() {
  $("comparisons").hidden = !data.comparisons.length;
  paged($("comparisons"), data.comparisons, (each) => el(
    "div",
    { class: "card row lift" },
    el("div", {}, badge(each.effect), " ", el("b", {}, each.name), el("div", {}, each.text), soft(each.arms), soft(...each.notes),
      each.movers.map((mover) => soft(mover))),
    liftPlot(each),
  ));
}

function drawNotes() {
  const notes = [
    ...data.notes,
    ...run.errors.map((text) => ["run error", text]),
    ...(run.analysis?.answers ?? []).map((each) => ["analysis", `${each.evaluation}: ${each.answer}`, each.attempts.join(", ")]),
    ...run.remarks.map((each) => [each.level, `${each.name}: ${each.text}`, each.at, each.fix]),
  ];
  $("notes").hidden = !notes.length;
  paged($("notes"), notes, ([word, text, ...more]) => el("div", { class: "card row" }, badge(word), " ", text, soft(...more)));
}

// Each bar is one run, split into the shares of its counted attempts that passed and failed.
function trend(points, width, height) {
  const bars = points.map(([id, passed, failed], n) => {
    const green = passed && (height * passed) / (passed + failed);
    const part = (kind, y, tall) => svg("rect", { class: kind, x: n * width, y, width: width - 2, height: tall });
    const title = svg("title", {}, `${id}: ${passed} of ${passed + failed} passed`);
    return svg("g", {}, title, part(failed ? "bad" : "plain", 0, height - green), part("good", height - green, green));
  });
  return svg("svg", { width: points.length * width, height, role: "img", "aria-label": "Pass rate by run" }, bars);
}

function cellButton(evaluation, cell, attempts, named) {
  const { counts } = cell;
  const shares = [["good", counts.pass], ["bad", counts.fail], ["warn", counts.infraError + counts.cancelled]];
  const total = Math.max(1, cell.attempts.length - counts.skipped);
  const range = cell.interval && counts.pass + counts.fail > 1 && cell.interval.map((end) => Math.round(end * 100));
  return el(
    "button",
    { type: "button", class: `cell ${tone(cell.outcome)}`, onclick: () => openAttempts(evaluation, cell, attempts) },
    named && soft(cell.label),
    el("b", {}, `${number(counts.pass)} of ${number(counts.pass + counts.fail)}`),
    badge(cell.outcome),
    el("div", { class: "meter" }, shares.map(([kind, count]) => el("i", { class: kind, style: `width:${(100 * count) / total}%` }))),
    soft(range && `95%: ${range[0]}–${range[1]}%`, uncounted(counts), cost(cell.usage), `${duration(cell.seconds / total)} each`),
    cellLines.get(evaluation.id).get(cell.label).filter(Boolean).map((line) => soft(line)),
    attempts.length < cell.attempts.length && soft(`${number(attempts.length)} match the filter`),
  );
}

function matchingRows() {
  const wanted = $("search").value.trim().toLowerCase();
  const outcome = $("outcome").value;
  const has = (text) => text.toLowerCase().includes(wanted);
  return run.evaluations.flatMap((evaluation) => {
    const named = has([evaluation.id, evaluation.file, ...evaluation.tags].join("\n"));
    const cells = evaluation.cells.flatMap((cell) => {
      const whole = named || has(cell.label);
      const attempts = cell.attempts.filter((each) => (!outcome || each.outcome === outcome) && (whole || has(each.case ?? "")));
      return attempts.length ? [{ cell, attempts }] : [];
    });
    const isIdle = !evaluation.cells.length && named && ["", "skipped"].includes(outcome);
    return cells.length || isIdle ? [{ evaluation, cells }] : [];
  });
}

function drawMatrix() {
  const rows = matchingRows();
  const labels = [...new Set(rows.flatMap((row) => row.cells.map(({ cell }) => cell.label)))];
  // Evaluations that share few cells would make a wide and empty grid, so then each cell names itself.
  const widest = rows.reduce((most, row) => Math.max(most, row.cells.length), 0);
  const inColumns = labels.length <= Math.max(widest, Math.min(MOST_COLUMNS, widest + 2));
  const columns = inColumns ? labels : Array(widest).fill("");
  const hasPast = data.history.runs.length > 1;
  const body = el("tbody");
  const head = el("tr", {}, ["Evaluation", ...columns, ...(hasPast ? ["History"] : [])].map((name) => el("th", { scope: "col" }, name)));
  const card = el("div", { class: "card scroll" }, el("table", {}, el("thead", {}, head), body));
  paged(body, rows, ({ evaluation, cells }) => el(
    "tr",
    {},
    el("th", { scope: "row" }, `${evaluation.name} `, badge(evaluation.outcome), soft([evaluation.file, ...evaluation.groups].join(" › "), ...evaluation.tags)),
    columns.map((label, n) => {
      const found = inColumns ? cells.find(({ cell }) => cell.label === label) : cells[n];
      return el("td", {}, found && cellButton(evaluation, found.cell, found.attempts, !inColumns));
    }),
    hasPast && el("td", {}, trend(pastResults.get(evaluation.id) ?? [], 9, 30)),
  ), card);
  $("matrix").replaceChildren(rows.length ? card : el("div", { class: "card row soft" }, "Nothing matches the filter."));
}

function drawHistory() {
  $("history").hidden = data.history.runs.length < 2;
  const head = el("tr", {}, ["Run", "Status", "Attempts passed", "Infra errors", "Time", "Cost"].map((name) => el("th", {}, name)));
  const rows = [...data.history.runs].reverse().map(([id, status, passed, failed, errors, seconds, usd]) => {
    const values = [el("code", {}, id), badge(status), `${number(passed)} of ${number(passed + failed)}`, number(errors), duration(seconds), usd === null ? "" : dollars(usd)];
    return el("tr", {}, values.map((value) => el("td", {}, value)));
  });
  $("history").append(el("div", { class: "card scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, rows))));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  $("theme").textContent = dark ? "Light mode" : "Dark mode";
  $("theme").onclick = () => setTheme(!dark);
}

setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
$("search").oninput = $("outcome").onchange = drawMatrix;
for (const draw of [drawTitle, drawTotals, drawComparisons, drawNotes, drawMatrix, drawHistory]) draw();
