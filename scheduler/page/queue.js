// The jobs that run or wait, and those that failed or were cancelled.
import { act } from "./actions.js";
import { get } from "./api.js";
import { $, fill, setText, showAll } from "./dom.js";
import { Pager } from "./pager.js";
import { chosenBatch } from "./view.js";
import { eta, list } from "./words.js";

const MOST_RUNNING = 200;
const PAGE_ROWS = 6;
const PHASES = {
  fetch: "fetching the model",
  load: "loading",
  text: "reading the prompt",
  upload: "uploading",
};

const queue = $("#queue");
const stopped = $("#stopped");
const waitingPages = new Pager($("nav", queue), {
  state: "queued,paused",
  order: "asc",
  limit: PAGE_ROWS,
});
const stoppedPages = new Pager($("nav", stopped), { state: "failed,cancelled", limit: PAGE_ROWS });

function updateRow(row, job, actions) {
  row.dataset.state = job.state;
  $(".prompt", row).title = job.settings.prompt;
  fill(row, {
    prompt: job.settings.prompt,
    labels: list(job.id, job.model, job.batch, job.priority && `priority ${job.priority}`),
    state: job.state,
    reason: list(job.worker && `on ${job.worker}`, job.reason),
  });
  row.querySelectorAll("button").forEach((button, index) => {
    const action = actions[index];
    const label = action[0].toUpperCase() + action.slice(1);
    setText(button, label);
    button.setAttribute("aria-label", `${label} ${job.id}`);
    button.onclick = () => act(button, "jobs", job.id, action);
  });
}

function stepOf(job) {
  if (PHASES[job.phase]) return PHASES[job.phase];
  const isSampling = job.stage === "denoise" && (job.worker || job.step > 0);
  return isSampling ? `step ${job.step} of ${job.steps}` : "";
}

function updateOpenRow(row, job) {
  updateRow(row, job, [job.state === "paused" ? "resume" : "pause", "cancel"]);
  fill(row, { step: stepOf(job), eta: eta(job.eta_seconds) });
  const bar = $("progress", row);
  bar.hidden = !job.worker && job.progress === 0;
  bar.value = job.progress;
  bar.setAttribute("aria-label", `Progress of ${job.id}`);
}

export async function refreshQueue() {
  const [{ data: running }, waiting] = await Promise.all([
    get("jobs", {
      state: "denoising,decoding",
      order: "asc",
      limit: MOST_RUNNING,
      batch: chosenBatch(),
    }),
    waitingPages.read(),
  ]);
  // A job that started between the two reads is in both.
  const jobs = [...running, ...waiting.filter((job) => !running.some(({ id }) => id === job.id))];
  showAll($("tbody", queue), jobs, "open-job", updateOpenRow);
  $("table", queue).hidden = jobs.length === 0;
  $(".empty", queue).hidden = jobs.length > 0;
}

export async function refreshStopped() {
  const jobs = await stoppedPages.read();
  showAll($("tbody", stopped), jobs, "stopped-job", (row, job) => updateRow(row, job, ["retry"]));
  stopped.hidden = jobs.length === 0;
}
