"use strict";
// Small pieces that both views use. Text only ever becomes text nodes, so nothing in a run is markup.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const PAGE_SIZE = 100;
const TONES = {
  good: ["pass", "passed", "helped", "no real difference"],
  bad: ["fail", "failed", "made it worse", "run error"],
  warn: ["infra error", "error", "cancelled", "stopped", "can't tell yet", "not run", "concern"],
};

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick" || name === "onchange") node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}
const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) || "plain";
const badge = (word) => el("span", { class: `badge ${tone(word)}` }, word);
const soft = (...parts) => el("div", { class: "soft" }, parts.filter(Boolean).join(" · "));
const number = (value) => value.toLocaleString("en");
const dollars = (usd) => `$${usd.toFixed(usd >= 1 ? 2 : 4)}`;
const tokens = (usage) =>
  usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.reasoningTokens;
const cost = (usage) => (usage.usd !== null ? dollars(usage.usd) : tokens(usage) ? "price unknown" : "");

function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : 1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function uncounted(counts) {
  const kinds = [["infraError", "infra error"], ["cancelled", "cancelled"], ["skipped", "skipped"]];
  return kinds.filter(([key]) => counts[key]).map(([key, name]) => `${number(counts[key])} ${name}`).join(", ");
}

// A long list is drawn a page at a time, which keeps a run of 10,000 attempts quick.
function paged(parent, items, draw, buttonParent = parent, start = 0) {
  parent.append(...items.slice(start, start + PAGE_SIZE).map(draw));
  const left = items.length - start - PAGE_SIZE;
  if (left <= 0) return;
  const more = el("button", { class: "more", type: "button" }, `Show more (${number(left)} left)`);
  more.onclick = () => {
    more.remove();
    paged(parent, items, draw, buttonParent, start + PAGE_SIZE);
  };
  buttonParent.append(more);
}
