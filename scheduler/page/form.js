// Submits one request. The scheduler checks it, and its words are shown as they are.
import { get, post } from "./api.js";
import { $, isEnabled, setEnabled } from "./dom.js";
import { requestRefresh } from "./view.js";

const MODELS_MS = 10_000;

const form = $("#submit");
const fields = form.elements;
let models = [];
let modelsReadAt = 0;
let key = null; // lasts until the request is changed or taken, so that a second try renders once

function tell(message, isBad = false) {
  $("#receipt").textContent = message;
  $("#receipt").classList.toggle("bad", isBad);
}

function followModel() {
  const model = models.find(({ id }) => id === fields.model.value);
  for (const name of ["size", "frames", "steps", "cfg", "negative_prompt"]) {
    fields[name].placeholder = model?.recipe[name] ?? "";
  }
  $("#first-frame").hidden = fields.image.disabled = !model || model.first_frame === "refused";
  fields.image.required = model?.first_frame === "required";
}

function dataUrlOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} can't be read`));
    reader.readAsDataURL(file);
  });
}

/** The seed stays a string, since a number would be rounded. */
async function readRequest() {
  const request = {};
  for (const [name, value] of new FormData(form)) {
    if (value instanceof File) {
      if (value.name) request[name] = await dataUrlOf(value);
    } else if (value.trim()) {
      request[name] = fields[name].type === "number" ? Number(value) : value.trim();
    }
  }
  return request;
}

fields.model.onchange = followModel;
form.oninput = () => (key = null);
// The browser can't point at a bad field that is folded away.
$("details", form).addEventListener("invalid", (event) => (event.currentTarget.open = true), true);

form.onsubmit = async (event) => {
  event.preventDefault();
  const button = $("button", form);
  if (!isEnabled(button)) return;
  setEnabled(button, false);
  key ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    const headers = { "Idempotency-Key": key };
    const job = await post("jobs", { headers, body: await readRequest() });
    key = null;
    tell(`Submitted as ${job.id}.${job.warning ? ` Warning: ${job.warning}` : ""}`);
    requestRefresh();
  } catch (error) {
    tell(error.message, true);
  }
  setEnabled(button, true);
};

export async function refreshModels() {
  if (Date.now() - modelsReadAt < MODELS_MS) return;
  const before = models.map(({ id }) => id).join();
  models = (await get("models")).data.filter(({ kind }) => kind === "model");
  modelsReadAt = Date.now();
  if (models.length === 0) tell("The farm has no model yet: add one with reelfarm model push.");
  if (models.map(({ id }) => id).join() !== before) {
    const chosen = fields.model.value;
    fields.model.replaceChildren(
      ...models.map(({ id }) => new Option(id, id, false, id === chosen)),
    );
    if (!before) tell("");
  }
  followModel();
}
