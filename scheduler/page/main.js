// Reads the farm once a second while the page is in view. Each read is of a bounded size,
// however many jobs there are.
import { get, keepSession } from "./api.js";
import { refreshBatches } from "./batches.js";
import { $, fill, setText } from "./dom.js";
import { refreshModels } from "./form.js";
import { refreshGallery } from "./gallery.js";
import { refreshPool } from "./pool.js";
import { refreshQueue, refreshStopped } from "./queue.js";
import { count } from "./words.js";

const PAUSE_MS = 1000;

async function refreshCounts() {
  const { name, jobs, has_leader } = await get("farm");
  setText($("#farm"), name === "reelfarm" ? "" : name);
  fill($("#counts"), {
    running: count(jobs.denoising + jobs.decoding),
    waiting: count(jobs.queued + jobs.paused),
    done: count(jobs.done),
    failed: count(jobs.failed),
  });
  if (!has_leader) throw new Error("no scheduler leads the farm");
}

const parts = [
  refreshCounts,
  refreshQueue,
  refreshPool,
  refreshBatches,
  refreshGallery,
  refreshStopped,
  refreshModels,
];

/** One part's trouble holds up no other. */
async function refresh() {
  try {
    await keepSession();
    const outcomes = await Promise.allSettled(parts.map((part) => part()));
    const failure = outcomes.find(({ status }) => status === "rejected");
    if (failure) throw failure.reason;
    setText($("#trouble"), "");
  } catch (error) {
    setText($("#trouble"), `This may be out of date: ${error.message}. Trying again…`);
  }
}

let wake;
for (const type of ["refresh", "hashchange", "visibilitychange"])
  addEventListener(type, () => wake());

for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  if (!document.hidden) {
    await refresh();
    setTimeout(wake, PAUSE_MS);
  }
  await woken;
}
