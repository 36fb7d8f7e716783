// The latest batches, and the bar of the one that the page is narrowed to.
import { act } from "./actions.js";
import { get } from "./api.js";
import { $, fill, showAll } from "./dom.js";
import { chooseBatch, chosenBatch } from "./view.js";
import { count, eta, list } from "./words.js";

const section = $("#batches");
const filter = $("#filter");

$("#show-all").onclick = () => chooseBatch(null);
for (const button of filter.querySelectorAll("[data-action]")) {
  const { action } = button.dataset;
  button.onclick = () => {
    if (action !== "cancel" || confirm(`Cancel every job of ${chosenBatch()} that is not over?`)) {
      act(button, "batches", chosenBatch(), action);
    }
  };
}

function updateBatch(item, { name, jobs, eta_seconds }) {
  const total = Object.values(jobs).reduce((sum, number) => sum + number);
  fill(item, {
    name,
    facts: list(
      `${count(jobs.done)} of ${count(total)}`,
      jobs.failed && `${count(jobs.failed)} failed`,
      eta_seconds !== undefined && `ETA ${eta(eta_seconds)}`,
    ),
  });
  const bar = $("progress", item);
  bar.value = jobs.done / total;
  bar.setAttribute("aria-label", `Progress of ${name}`);
  const button = $("button", item);
  button.setAttribute("aria-pressed", name === chosenBatch());
  button.onclick = () => chooseBatch(name === chosenBatch() ? null : name);
}

export async function refreshBatches() {
  filter.hidden = !chosenBatch();
  fill(filter, { name: chosenBatch() });
  const { data: batches } = await get("batches", { limit: 20 });
  showAll($("ul", section), batches, "batch", updateBatch, (batch) => batch.name);
  section.hidden = batches.length === 0;
}
