// Finished videos, the newest job first, and the player that a click on one opens.
import { $, fill, showAll } from "./dom.js";
import { Pager } from "./pager.js";
import { list } from "./words.js";

const gallery = $("#gallery");
const player = $("#player");
const pages = new Pager($("nav", gallery), { state: "done", limit: 12 });
const prefersStill = matchMedia("(prefers-reduced-motion: reduce)");

$("button", player).onclick = () => player.close();
player.onclose = () => $("video", player).pause();

function play(job) {
  const { prompt, size, frames, fps, steps, cfg, seed } = job.settings;
  fill(player, {
    id: job.id,
    prompt,
    settings: list(
      job.model,
      size,
      `${frames} frames at ${fps} fps`,
      `${steps} steps`,
      `guidance ${cfg}`,
      `seed ${seed}`,
    ),
    warning: job.warning,
  });
  $("video", player).src = $("a", player).href = job.content_url;
  $("a", player).download = `${job.id}.mp4`;
  player.showModal();
}

function updateClip(clip, job) {
  const button = $("button", clip);
  const preview = $("video", clip);
  if (!preview.src) preview.src = job.content_url;
  fill(clip, { prompt: job.settings.prompt, id: job.id });
  button.onclick = () => play(job);
  // A pause rejects the promise of a play that has not begun.
  button.onpointerenter = () => prefersStill.matches || preview.play().catch(() => {});
  button.onpointerleave = () => preview.pause();
}

export async function refreshGallery() {
  const jobs = await pages.read();
  // An id that was deleted and used again is another video.
  showAll($("ul", gallery), jobs, "clip", updateClip, (job) => `${job.id}/${job.generation}`);
  $(".empty", gallery).hidden = jobs.length > 0;
}
