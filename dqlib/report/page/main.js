// The address after # says what is shown, so that every view can be linked to and the back button works.

const report = data("index");
const main = document.querySelector("main");
const TABS = {
  rules: ["Rules", rulesTab, (details) => details.rules?.length],
  columns: ["Columns", columnsTab, (details) => details.columns?.length],
  groups: ["Groups", groupsTab, (details) => details.groups?.length],
  metrics: ["Metrics", metricsTab, (details) => details.series?.length],
  runs: ["Runs", runsTab, (details) => details.history?.times.length > 1],
  profile: ["Profile", profileTab, (details) => details.profile],
};

function latestRun(dataset, { history, engine, errors, notes, exactScore }) {
  const failed = failing(dataset.counts), warned = dataset.counts.WARN;
  const failures = history.states.flatMap((state, run) => (state === "failed" ? [run] : []));
  const tiles = el("div.tiles",
    tile("Score", exactScore || percent(dataset.score), [`${figure(dataset.counts.PASS ?? 0)} of ${plural(total(dataset.counts), "rule")} passed `, changeMark(dataset)]),
    tile("Failed rules", figure(failed), plural(warned ?? 0, "warning"), failed ? "bad" : null),
    tile("Rows", figure(dataset.rows), `checked on ${engine}`),
    tile("Latest run", moment(dataset.time).slice(0, 10), `${moment(dataset.time).slice(11)} UTC`));
  const scores = { values: history.scores, failed: failures };
  const trend = history.scores.filter((score) => score != null).length > 1 && el("section.card.stack",
    el("h2", `Score over ${plural(history.times.length, "run")}`),
    timeChart("Score over time. The Runs tab lists the figures.", history.times, scores,
      { tickformat: ".0%", range: [history.scores.reduce((least, score) => Math.min(least, score ?? 1), 0.9) - 0.04, 1.02] }, "150px"));
  return [errors.map((error) => notice(error, "bad")), el("div.summary", tiles, trend), notes.map((note) => notice(note))];
}

let opened = null;
function openDataset(dataset) {
  const details = data(`dataset-${report.datasets.indexOf(dataset)}`);
  const tabs = Object.keys(TABS).filter((tab) => TABS[tab][2](details));
  const links = tabs.map((tab) => el("a", { href: address(dataset, tab) }, TABS[tab][0]));
  const panel = el("div.stack");
  opened = { dataset, details, tabs, links, panel };
  return [
    el("div.row",
      report.datasets.length > 1 && [el("a", { href: "#" }, "Datasets"), el("span.muted", "/")],
      el("h1", { tabindex: -1 }, dataset.name), badge(STATES[dataset.state]), tags(dataset.tags)),
    details.history && latestRun(dataset, details),
    tabs.length > 1 && el("nav", { "aria-label": "Views of the dataset" }, links),
    panel,
  ];
}

function openTab(wanted, group) {
  const { dataset, details, tabs, links, panel } = opened;
  const tab = tabs.includes(wanted) ? wanted : tabs[0];
  const wasChoosing = document.activeElement.id === "group";
  links.forEach((link, index) => (link.ariaCurrent = tabs[index] === tab ? "page" : null));
  panel.replaceChildren();
  filled(panel, {}, [tab && TABS[tab][1](details, dataset, group)]);
  if (wasChoosing) document.getElementById("group")?.focus();
}

function show(event) {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const { datasets } = report;
  const dataset = datasets.length === 1 ? datasets[0] : datasets.find(({ name }) => name === wanted.get("dataset"));
  if (!dataset || dataset !== opened?.dataset) {
    opened = null;
    main.replaceChildren();
    filled(main, {}, dataset ? openDataset(dataset) : overview(datasets));
    document.title = dataset ? `${dataset.name} · ${report.title}` : report.title;
    if (event) {
      scrollTo(0, 0);
      main.querySelector("h1").focus({ preventScroll: true });
    }
  }
  if (dataset) openTab(wanted.get("tab"), wanted.get("group") ?? "");
  tidyCharts(false);
}

const themeButton = document.getElementById("theme");
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  themeButton.textContent = isDark ? "Light" : "Dark";
  themeButton.ariaLabel = `${themeButton.textContent} colours`;
  tidyCharts(true);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
themeButton.addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    main.querySelector("input")?.focus();
  }
});
document.getElementById("written").textContent = `Written ${moment(report.written)} UTC`;
setTheme(prefersDark.matches);
show();
