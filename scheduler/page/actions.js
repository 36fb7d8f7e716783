// Buttons that act on a job or a batch.
import { post } from "./api.js";
import { announce, isEnabled, setEnabled } from "./dom.js";
import { requestRefresh } from "./view.js";

const OUTCOMES = { cancel: "Cancelled", pause: "Paused", resume: "Resumed", retry: "Retrying" };

/** `kind` is "jobs" or "batches". */
export async function act(button, kind, name, action) {
  if (!isEnabled(button)) return;
  setEnabled(button, false);
  try {
    await post(`${kind}/${encodeURIComponent(name)}/${action}`);
    announce(`${OUTCOMES[action]} ${name}.`);
  } catch (error) {
    announce(`Could not ${action} ${name}: ${error.message}`);
  }
  setEnabled(button, true);
  requestRefresh();
}
